"""Options that several commands share."""

import argparse
import dataclasses
import os
from collections.abc import Iterable
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, UnknownName, brief
from layerscope_engine.support import DEFAULT_TARGET, PlanOptions, route_names, target_names, target_of
from layerscope_engine.support.boards import BUILDS
from layerscope_engine.tensors.values import read_real

_FLAG_HINTS = {
    "reduce_fp32_to_fp16": "Optimize()'s option of that name",
    "infer_shapes": "the parser's option to infer output shapes",
    "allow_expanded_dims": "ignore dimensions of 1 in comparing shapes",
}


def add_target(parser: argparse.ArgumentParser, default: str | None = DEFAULT_TARGET) -> None:
    hint = f"{', '.join(target_names())} (default: {DEFAULT_TARGET}); a board's build is {' or '.join(BUILDS)}"
    parser.add_argument("--target", default=default, metavar="NAME[:BUILD]", help=hint)


def with_local_board(arguments: argparse.Namespace) -> argparse.Namespace:
    """Lets `--target` name a board of the layerscope.toml in the current folder or above it.

    `check` looks for the settings file by itself.
    """
    name = getattr(arguments, "target", None)
    if isinstance(name, str) and "config" not in arguments:
        try:
            target_of(name)
        except UnknownName:
            from ..api.settings_file import boards_near

            arguments.target = target_of(name, boards_near("."))
    return arguments


def add_shapes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shape", "--shapes", action="append", default=[], dest="shapes", metavar="NAME=SHAPE",
        help="an input's shape, such as x=1,3,224,224; repeat it for each input",
    )  # fmt: skip


def shapes_of(arguments: argparse.Namespace) -> dict[str, str]:
    """The `--shape` options, as `ls.load` takes them."""
    shapes = {}
    for given in arguments.shapes:
        name, found, shape = given.rpartition("=")
        if not found:
            raise LayerscopeError(f"--shape takes NAME=SHAPE, such as x=1,3,224,224, not {brief(given)}.")
        shapes[name.strip()] = shape
    return shapes


def add_inputs(
    parser: argparse.ArgumentParser, hint: str = "an input's .npy file, or a .npz file of all (default: random)"
) -> None:
    parser.add_argument("--input", action="append", default=[], metavar="[NAME=]FILE", help=hint)
    parser.add_argument("--seed", type=int, default=0, help="for the random inputs (default: 0)")


def add_tolerance(parser: argparse.ArgumentParser, default: str) -> None:
    hint = f"how far an output may differ, as a share of its norm, such as 0.05 or 5%% (default: {default})"
    parser.add_argument("--tolerance", type=_share, metavar="SHARE", help=hint)


def _share(given: str) -> float:
    """A bare number over 1 is refused: it is likelier a percentage than a wish to let every output pass."""
    number, is_percentage = given.strip().removesuffix("%"), given.strip().endswith("%")
    try:
        value = read_real(number)
    except LayerscopeError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if value < 0 or (value > 1 and not is_percentage):
        raise argparse.ArgumentTypeError(
            f"Expected a share from 0 to 1, or a percentage such as 5%, not {brief(given)}."
        )
    return value / 100 if is_percentage else value


def data_of(given: list[str], option: str) -> list[str] | dict[str, str] | None:
    """The values of a repeated `[NAME=]FILE` option: by name, or in order."""
    named = [entry.partition("=") for entry in given if "=" in entry and not os.path.exists(entry)]  # noqa: PTH110
    if 0 < len(named) < len(given):
        raise LayerscopeError(f"Give every {option} as NAME=FILE, or all of them as files in the model's order.")
    return {name.strip(): file for name, _, file in named} or given or None


def samples_named(given: list[str], option: str) -> object:
    """As `data_of`, for an option that takes many samples. Alone, it may also name a folder, or "random"."""
    data = data_of(given, option)
    return data[0] if isinstance(data, list) and len(data) == 1 else data


def files_of(given: list[str], option: str = "--input") -> list[str]:
    """The files that a repeated `[NAME=]FILE` option names."""
    data = data_of(given, option) or []
    return list(data.values() if isinstance(data, dict) else data)


def inputs_of(arguments: argparse.Namespace) -> list[str] | dict[str, str] | None:
    """The `--input` options, as `ls.run` takes them."""
    return data_of(arguments.input, "--input")


def add_calibration(parser: argparse.ArgumentParser, *, keep_float: bool = True) -> None:
    """Adds the options that say how a model is quantised."""
    hint = 'samples of real inputs for int8: a .npy or .npz file, a folder of them, or "random"'
    parser.add_argument("--calibration", action="append", default=[], metavar="[NAME=]FILE", help=hint)
    if keep_float:
        hint = "layers to leave in float: operators' numbers, such as 0,14, or a layer's name, or a type; repeat it"
        parser.add_argument("--keep-float", action="extend", default=[], type=_layers, metavar="LAYERS", help=hint)


def _layers(given: str) -> list[int | str]:
    """A name may hold commas, so only numbers can be listed."""
    parts = [part.strip() for part in given.split(",")]
    return [*map(int, parts)] if all(part.isdecimal() for part in parts) else [given]


def add_plan_options(
    parser: argparse.ArgumentParser,
    target: str | None = DEFAULT_TARGET,
    *,
    verdicts: bool = True,
    backends: bool = True,
    negatable: bool = False,
) -> None:
    """Adds the options of a plan. `verdicts` adds --allow, for a command that says whether values are wrong.

    `negatable` gives each flag a --no- form, for a command that also takes them from a settings file.
    """
    if backends:  # A command that tries each backend in turn adds its own.
        parser.add_argument("--backends", metavar="A,B", help="in order of preference (default: CpuAcc,CpuRef)")
    add_target(parser, target)
    parser.add_argument("--route", help=f"{', '.join(route_names())} (default: the usual one for each file's format)")
    add_shapes(parser)
    switch = argparse.BooleanOptionalAction if negatable else "store_true"
    for name, hint in _FLAG_HINTS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", action=switch, default=None, help=hint)
    if verdicts:
        add_allow(parser)


def add_allow(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow", action="append", metavar="RULE", help="accept the wrong values that this rule names; repeat it"
    )


def plan_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns what `add_plan_options` has read, by the names that `ls.plan` takes. One that was not given is None."""
    names = [field.name for field in dataclasses.fields(PlanOptions) if field.name in arguments]
    return {name: getattr(arguments, name) for name in names} | {"shapes": shapes_of(arguments)}


def refuse_unheeded(arguments: argparse.Namespace, names: Iterable[str], why: str) -> None:
    """Refuses the first of these options that was given. `why` ends the sentence."""
    for name in names:
        if getattr(arguments, name):
            raise LayerscopeError(f"--{'shape' if name == 'shapes' else name.replace('_', '-')} {why}.")


def add_workers(parser: argparse.ArgumentParser) -> None:
    workers = parser.add_mutually_exclusive_group()
    workers.add_argument("--jobs", "-j", type=int, default=1, metavar="N", help="processes to work in (default: 1)")
    workers.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers do the work")
