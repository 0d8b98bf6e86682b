"""`layerscope reproduce`: one layer of a model, without its weights or names."""

import argparse

from layerscope_engine.base.errors import printable

from ...api.reproducing import reproducer
from ..options import add_plan_options, plan_options

HELP = "Write one operator of a model, without weights or names, to attach to a bug report."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a .tflite, .onnx or .armnn model, or a .json file of an NNAPI model or a layer")
    add("--operator", type=int, metavar="N", help="its number, as `check` prints it (default: the first problem's)")
    add(
        "--output", "-o", default="reproducer", metavar="FILE",
        help="a .json or .tflite file, or a name without either ending for both (default: %(default)s)",
    )  # fmt: skip
    add_plan_options(parser, verdicts=False)


def run(arguments: argparse.Namespace) -> int:
    made = reproducer(arguments.file, arguments.operator, **plan_options(arguments))
    files = made.save(arguments.output)
    print(made, *(f"Wrote {printable(str(file))}." for file in files), sep="\n")
    return 0
