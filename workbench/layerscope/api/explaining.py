"""An Arm NN log in plain words: each cause once, with its rule, its fix and, given the model, its layers."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from layerscope_engine.armnn.logs.device_setup import DeviceSetup, setup_in
from layerscope_engine.armnn.logs.error_patterns import Role
from layerscope_engine.armnn.logs.explanation import Group, grouped, lacks_float16, left_to_litert, likely_backends
from layerscope_engine.armnn.logs.lines import read_log
from layerscope_engine.armnn.logs.messages import Message, Topic, messages_in
from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.files import PathLike
from layerscope_engine.base.wording import counted, listed, own_name
from layerscope_engine.formats import load
from layerscope_engine.graph import Model
from layerscope_engine.support import BUILT_IN, DEFAULT_TARGET, Backend, Target, routes_of, target_of
from layerscope_engine.transforms.fixes import layer_fixes

from ..render.components import notebook_output
from ..render.explanations import MOST_GROUPS, explanation_html, explanation_text
from ..render.options import options_text
from ..tables import csv_text
from .planning import Plan, plan_of

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("layer", "backend", "count", "known", "rule", "cause", "fix", "operators", "names", "message", "later")
_TITLES = {Role.DECLINES: "An operator left to the host", Role.GOES_ON: "Warning", None: "Error or warning"}
_FILE_NAME = re.compile(r"\S{1,4096}\.\w{1,8}")


@dataclass(frozen=True)
class Explained(Group):
    """A group of messages, and what to do about it."""

    fix: str = ""
    names: tuple[str, ...] = ()
    """Of the model's layers that it is about."""

    @property
    def title(self) -> str:
        message = self.messages[0]
        if message.topic is Topic.REFUSAL:
            what = f"{self.layer or 'A layer'} refused by {self.backend or 'a backend'}"
        elif operator := left_to_litert(message):
            what = f"{operator} left to LiteRT"
        else:
            what = _TITLES.get(message.role, "Error") + (f" in {self.layer}" if self.layer else "")
        return f"{what}{'' if self.known else ': unknown message'} ({counted(self.count, 'time')})"

    @property
    def later(self) -> str:
        """What a later release of Arm NN changes about the cause."""
        causes = self.causes if self.culprits else self.causes[:1]
        return " ".join(dict.fromkeys(cause.later for cause in causes if cause.later))

    @property
    def operators(self) -> list[int]:
        return sorted({culprit.place.operator for culprit in self.culprits if culprit.place.operator is not None})

    def to_dict(self) -> dict[str, Any]:
        return {
            "layer": self.layer, "backend": self.backend, "count": self.count, "known": self.known, "rule": self.rule,
            "cause": self.causes[0].must if self.known else "", "fix": self.fix, "operators": self.operators,
            "names": list(self.names), "message": self.messages[0].text, "rules": [c.rule for c in self.causes],
            "later": self.later,
        }  # fmt: skip


@dataclass(frozen=True, repr=False)
class Explanation:
    """What a log's warnings mean. Print it, or show it in a notebook, for the report."""

    groups: tuple[Explained, ...]
    target: Target
    plan: Plan | None
    no_backend: tuple[str, ...]
    """The layer types that the log says no backend took."""
    setup: DeviceSetup
    left_to_litert: tuple[str, ...]
    """The operator types that the delegate says it did not take."""
    routine: int
    """How many lines are called warnings though nothing is wrong."""

    @property
    def unknown(self) -> tuple[Explained, ...]:
        return tuple(group for group in self.groups if not group.known)

    @property
    def headline(self) -> str:
        release = f" The log is of another release ({self.setup.version})." if self.setup.release_text else ""
        return self._summary() + release

    def _summary(self) -> str:
        outcome = [
            self.setup.missing_text,
            f"No backend took {listed(self.no_backend)}." if self.no_backend else "",
            f"The delegate left {listed(self.left_to_litert)} to LiteRT." if self.left_to_litert else "",
        ]
        if said := " ".join(filter(None, [self._tally(), *outcome])):
            return said
        if self.routine:
            return f"Nothing is wrong: the log holds only {counted(self.routine, 'routine notice')}."
        return "The log holds no warning or error of Arm NN's."

    def _tally(self) -> str:
        if not self.groups:
            return ""
        messages, unknown = (sum(group.count for group in groups) for groups in (self.groups, self.unknown))
        causes = counted(len(self.groups) - len(self.unknown), "known cause")
        return f"{counted(messages, 'message')}: {causes}{f', {unknown:,} unknown' if unknown else ''}."

    @property
    def notes(self) -> Iterator[str]:
        if self.setup.release_text:
            yield self.setup.release_text
        if len(self.groups) > MOST_GROUPS:
            yield f"The first {MOST_GROUPS} of {len(self.groups):,} groups are shown; the table has them all."
        refusals = [group for group in self.groups if group.messages[0].topic is Topic.REFUSAL]
        if self.plan is None and refusals:
            yield "A log names no layer and few values. Give the model too, for the layers and a checked fix."
        elif self.plan and self.setup.is_delegate and self.plan.route == "parser":
            yield "The log is the delegate's, and the plan is for the parser: choose the route `delegate`."
        elif self.plan and (strays := [group for group in self.groups if _is_stray(group)]):
            yield (
                f"No layer of {self.plan.name} fits {listed([group.title for group in strays], most=3)}: the log may "
                "be of another model, target or release, or of other options."
            )
        yield options_text(self.plan.options) if self.plan else f"Target: {self.target}."

    def _rows(self) -> Iterator[list[object]]:
        for group in self.groups:
            row = group.to_dict() | {"operators": " ".join(map(str, group.operators)), "names": "; ".join(group.names)}
            yield [row[column] for column in COLUMNS]

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each group of messages."""
        import pandas as pd

        return pd.DataFrame(list(self._rows()), columns=list(COLUMNS))

    def to_csv(self) -> str:
        return csv_text(COLUMNS, self._rows())

    def to_dict(self) -> dict[str, Any]:
        groups = [group.to_dict() for group in self.groups]
        return {
            "headline": self.headline, "target": self.target.name, "groups": groups, "notes": list(self.notes),
            "armnn_version": self.setup.version or None, "missing_backends": list(self.setup.missing),
        }  # fmt: skip

    def __repr__(self) -> str:
        return explanation_text(self)

    def _repr_html_(self) -> str:
        return notebook_output(explanation_html(self))


def _is_stray(group: Group) -> bool:
    """Whether a message is about a layer, and the plan has none that fits it."""
    message = group.messages[0]
    return not group.culprits and (message.topic is Topic.REFUSAL or message.role in (Role.STOPS, Role.DECLINES))


def _fix(group: Group, target: Target) -> str:
    """Returns a checked fix where the model gives a layer to try it on, and otherwise the rule's advice."""
    layer = next((culprit.layer for culprit in group.culprits if culprit.layer), None)
    if layer and group.backend in BUILT_IN and (found := layer_fixes(layer, group.backend, target)):
        return f"{found[0].description} {found[0].at_export} {found[0].error}"
    if not group.known:
        return ""
    return group.causes[0].advice or "Export the layer again so that this holds."


def _explained(group: Group, target: Target, names: Mapping[int | None, str]) -> Explained:
    """Adds a group's fix and layers. `names` are the model's own, by operator: Arm NN's parser replaces them."""
    places = (culprit.place for culprit in group.culprits)
    named = dict.fromkeys(own_name(names.get(place.operator) or place.name) for place in places)
    return Explained(**vars(group), fix=_fix(group, target), names=tuple(filter(None, named)))


def _text_of(log: object) -> str:
    """Returns a log's text. A single word with an extension is taken for a file's name, even of a missing file."""
    if isinstance(log, os.PathLike) or (isinstance(log, str) and (_FILE_NAME.fullmatch(log) or os.path.isfile(log))):  # noqa: PTH113
        return read_log(log)
    if not isinstance(log, str) or not log.strip():
        raise LayerscopeError(f"Expected the text of a log, or the path of one, not {brief(log)}.")
    return log


def _likely_options(model: Model, messages: Counter[Message], setup: DeviceSetup) -> dict[str, Any]:
    """Returns the options of a plan that the log points to."""
    delegated = setup.is_delegate and "delegate" in [route.name for route in routes_of(model)]
    return {
        "backends": likely_backends(messages, setup),
        "reduce_fp32_to_fp16": lacks_float16(messages) or any(message.input == "Float16" for message in messages),
        "route": "delegate" if delegated else None,
    }


def explain(
    log: PathLike,
    model: object = None,
    backends: Iterable[Backend | str] | Backend | str | None = None,
    *,
    target: Target | str | None = None,
    route: str | None = None,
    reduce_fp32_to_fp16: bool | None = None,
    infer_shapes: bool | None = None,
    allow_expanded_dims: bool | None = None,
    shapes: Mapping[str, object] | None = None,
) -> Explanation:
    """Groups the warnings and errors in an Arm NN log by cause, and gives each its rule and its fix.

    A message that is not known is reported as unknown. Unless `model` is a plan, the backends, the target, the
    route and `reduce_fp32_to_fp16` follow from the log where they are left out.

    Args:
        log: The log's text, or its path.
        model: A plan, or anything that `plan` takes. With it, the layers are named and the fixes are checked.
        backends: Names or backends, in order of preference.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        route: "parser" or "delegate" for a .tflite, as for `plan`.
        reduce_fp32_to_fp16: As for `plan`.
        infer_shapes: As for `plan`.
        allow_expanded_dims: As for `plan`.
        shapes: The shapes of a model's inputs, by name.
    """
    text = _text_of(log)
    messages, setup = messages_in(text), setup_in(text)
    chosen = target_of(target or ("armv8.0" if lacks_float16(messages) else DEFAULT_TARGET))
    options: dict[str, Any] = {
        "backends": backends, "route": route, "shapes": shapes or None, "reduce_fp32_to_fp16": reduce_fp32_to_fp16,
        "infer_shapes": infer_shapes, "allow_expanded_dims": allow_expanded_dims,
    }  # fmt: skip
    given = {name: value for name, value in options.items() if value is not None}
    if model is None:
        planned = None
        if unheeded := [name for name, value in given.items() if value]:
            raise LayerscopeError("It says how to plan the model, and no model was given.", unheeded[0])
    elif isinstance(model, Plan):
        planned = plan_of(model, target=target, **given)
    else:
        loaded = load(model, given.pop("shapes", None))
        planned = plan_of(loaded, target=chosen, **_likely_options(loaded, messages, setup) | given)
    chosen = planned.target if planned else chosen
    nodes = reversed(planned.model.nodes if planned else ())
    names: dict[int | None, str] = {node.operator: node.name for node in nodes if node.operator is not None}
    groups = tuple(_explained(group, chosen, names) for group in grouped(messages, chosen, planned))
    stranded = dict.fromkeys(m.layer or "a layer" for m in messages if m.topic is Topic.NO_BACKEND)
    left = dict.fromkeys(filter(None, map(left_to_litert, messages)))
    routine = sum(count for message, count in messages.items() if message.role is Role.ROUTINE)
    return Explanation(groups, chosen, planned, tuple(stranded), setup, tuple(left), routine)
