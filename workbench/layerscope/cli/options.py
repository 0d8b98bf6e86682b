"""Options that several commands share."""

import argparse

from layerscope_engine.backends import DEFAULT_TARGET, TARGETS
from layerscope_engine.errors import LayerscopeError, brief


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", default=DEFAULT_TARGET, help=f"{' or '.join(TARGETS)} (default: %(default)s)")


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
