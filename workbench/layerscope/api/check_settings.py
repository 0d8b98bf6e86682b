"""Works out how each file of a check is planned, from the call's arguments and the settings file above it."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from layerscope_engine.base.errors import LayerscopeError, UnknownName, brief
from layerscope_engine.base.files import PathLike, checked_path
from layerscope_engine.formats import load
from layerscope_engine.graph import Model
from layerscope_engine.support import Backend, PlanOptions, backends_of, route_of, target_of
from layerscope_engine.tensors import Shape

from .finding_models import Found, files_in
from .settings_file import NAME, Choices, SettingsFile, absolute, nearest, shown_path

Config = PathLike | bool
"""A settings file; True for the one above each model; False for none."""


class Offer(NamedTuple):
    """An input's shape, or a route. It is for the models that have that input or that route, and one must."""

    origin: str
    name: str
    shape: Shape | None = None
    """None for a route."""

    @property
    def complaint(self) -> str:
        what = f"the route {self.name!r}" if self.shape is None else f"an input {brief(self.name)}"
        return f"{self.origin}: None of its models has {what}." if self.origin else f"No model has {what}."


@dataclass(frozen=True)
class Settings:
    """How one file is checked."""

    options: PlanOptions
    """Without the route, which is among the `offers`."""
    shown: tuple[Backend, ...]
    """The backends whose verdicts are shown for a single layer."""
    offers: tuple[Offer, ...]
    """Each overrides those before it."""
    demands: frozenset[Offer]
    """The offers that this very file has to take, since it is the only one."""
    max_fallback: float | None
    """The fraction of the MACs, and of the bytes, that may fall back."""
    file: str
    """The settings file, if there is one."""

    def opened(self, file: str) -> tuple[Model, PlanOptions, frozenset[Offer]]:
        """Loads a model with the shapes that fit it, and returns it with its options and the offers that fit."""
        model, taken = self._loaded(file, [offer for offer in self.offers if offer.shape is not None])
        routes = [o for o in self.offers if o.shape is None and (o in self.demands or _has_route(model, o.name))]
        return model, replace(self.options, route=routes[-1].name if routes else None), frozenset(taken + routes)

    def _loaded(self, file: str, offers: list[Offer]) -> tuple[Model, list[Offer]]:
        try:
            return load(file, {offer.name: offer.shape for offer in offers}), offers
        except UnknownName as error:
            rest = [offer for offer in offers if offer.name != error.word or offer in self.demands]
            if error.what != "input" or rest == offers:
                raise
            return self._loaded(file, rest)


def _has_route(model: Model, name: str) -> bool:
    try:
        return model.is_imported and bool(route_of(model, name))
    except LayerscopeError:
        return False


def _offers(choices: Choices) -> list[Offer]:
    route = [Offer(choices.origin, choices.route)] if choices.route else []
    return route + [Offer(choices.origin, name, shape) for name, shape in choices.shapes.items()]


def _merged(given: Choices, file: SettingsFile | None, earlier: Sequence[Choices], *, is_alone: bool) -> Settings:
    in_order = [*earlier, given]
    options = {name: value for choices in in_order for name, value in choices.options.items()}
    if "target" in options:
        options["target"] = target_of(options["target"], file.boards if file else ())
    thresholds = [choices.max_fallback for choices in in_order if choices.max_fallback is not None]
    return Settings(
        PlanOptions.of(**options),
        backends_of(options.get("backends")),
        tuple(offer for choices in in_order for offer in _offers(choices)),
        frozenset(_offers(given) if is_alone else ()),
        thresholds[-1] if thresholds else None,
        file.path if file else "",
    )


class Selection(NamedTuple):
    """The files of one check."""

    settings: dict[str, Settings]
    """By file, in the order of checking."""
    passed_over: list[str]
    owed: tuple[Offer, ...]
    """The offers that some file has to take: the call's, and those of each glob whose models are all here."""


def select(paths: Sequence[str] | None, arguments: Mapping[str, Any], config: Config = True) -> Selection:
    """Finds the files and their settings, so that a mistake in those is reported once, before any model is read.

    Args:
        paths: Files and folders. For None, they are what the settings file's globs match.
        arguments: Those of `check` that a settings file can hold too. None leaves one to that file.
        config: The settings file.
    """
    if not isinstance(config, bool | str | os.PathLike):
        raise LayerscopeError(f"Expected the path of a settings file, True or False, not {brief(config)}.", "config")
    given, read = Choices.of(arguments), functools.cache(SettingsFile.read)

    @functools.cache
    def file_for(folder: Path) -> SettingsFile | None:
        path = nearest(folder) if config is True else None if config is False else config
        return None if path is None else read(os.fspath(path))

    files, passed_over = _listed(file_for(Path())) if paths is None else files_in(paths)
    merged = functools.cache(functools.partial(_merged, given, is_alone=len(files) == 1))
    settings, used = {}, dict[Choices, None]()
    for file in files:
        found = file_for(Path(file).parent)
        earlier = found.choices_for(file) if found else ()
        settings[file] = merged(found, earlier)
        used |= dict.fromkeys(earlier)
    here = {absolute(file) for file in files} if used else set()
    whole = [choices for choices in used if choices.files <= here and (choices.files or paths is None)]
    return Selection(settings, passed_over, tuple(offer for choices in (*whole, given) for offer in _offers(choices)))


def _listed(file: SettingsFile | None) -> Found:
    """What the globs match or, with no glob, the models beside the settings file."""
    if file is None:
        raise LayerscopeError(f"Name the files or folders to check, or list them in a {NAME}.")
    if not file.globs:
        return files_in([str(Path(file.path).parent)])
    return Found(list(map(shown_path, sorted(file.defaults.files))), [])


def settings_for(path: PathLike, config: Config = True) -> dict[str, Any]:
    """Returns the arguments with which `check` plans a file: `ls.plan(path, **ls.settings_for(path))`.

    Args:
        path: A model.
        config: A settings file to take in place of the layerscope.toml in the model's folder or above it.
    """
    file = str(checked_path(path))
    settings = select([file], {}, config).settings[file]
    model, options, taken = settings.opened(file)
    is_resized = any(offer.shape is not None for offer in taken)
    shapes = {name: model.tensors[name].shape for name in model.inputs if is_resized}
    return options.as_arguments() | {"shapes": shapes}
