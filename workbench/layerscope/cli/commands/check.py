"""`layerscope check`: will these models load, and what falls back."""

import argparse
import json
import sys
from collections import Counter

from layerscope_engine.backends import backends_of, target_of
from layerscope_engine.errors import LayerscopeError, brief, words
from layerscope_engine.files import wrap
from layerscope_engine.frontends import ROUTES
from layerscope_engine.tensors.values import read_real

from ...checking import COLUMNS, Checked, Result, Settings, check_file, files_in
from ...plan_reports import printable
from ...tables import csv_text
from ..options import add_shapes, add_target, shapes_of

HELP = "Say whether models load in Arm NN, what falls back, and why."

CHECK_FORMAT_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if all is accelerated, 1 if something falls back or fails, 2 for bad input."
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a .tflite, .onnx or .json file, or a folder of them")
    parser.add_argument("--backends", metavar="A,B", help="in order of preference (default: CpuAcc,CpuRef)")
    add_target(parser)
    parser.add_argument("--route", help=f"{', '.join(ROUTES)} (default: the usual one for each file's format)")
    add_shapes(parser)
    parser.add_argument("--reduce-fp32-to-fp16", action="store_true", help="Optimize()'s option of that name")
    parser.add_argument("--infer-shapes", action="store_true", help="the parser's option to infer output shapes")
    parser.add_argument("--allow-expanded-dims", action="store_true", help="ignore dimensions of 1 in comparing shapes")
    parser.add_argument(
        "--max-fallback", metavar="PERCENT", help="pass a model if at most this share of its MACs and bytes falls back"
    )
    parser.add_argument("--format", type=str.lower, choices=("text", "json", "csv"), default="text")


def _fraction(given: str) -> float:
    try:
        percent = read_real(given.strip().removesuffix("%"))
    except LayerscopeError as error:
        raise error.within("--max-fallback") from None
    if not 0 <= percent <= 100:
        raise LayerscopeError(f"Expected a percentage from 0 to 100, not {brief(given)}.", "--max-fallback")
    return percent / 100


def settings_of(arguments: argparse.Namespace) -> Settings:
    """A mistake in an option is reported once, before any file is read."""
    return Settings(
        backends=None if arguments.backends is None else tuple(b.name for b in backends_of(arguments.backends)),
        target=target_of(arguments.target).name,
        route=None if arguments.route is None else words("route", ROUTES)[arguments.route],
        shapes=shapes_of(arguments),
        reduce_fp32_to_fp16=arguments.reduce_fp32_to_fp16,
        infer_shapes=arguments.infer_shapes,
        allow_expanded_dims=arguments.allow_expanded_dims,
        max_fallback=None if arguments.max_fallback is None else _fraction(arguments.max_fallback),
    )


def run(arguments: argparse.Namespace) -> int:
    settings, files = settings_of(arguments), files_in(arguments.paths)
    results: list[Checked] = []
    for checked in (check_file(file, settings) for file in files):
        results.append(checked)
        if checked.result is Result.BAD_INPUT:
            print(f"layerscope: {checked.headline}", file=sys.stderr)
        elif arguments.format == "text":
            print(f"== {printable(checked.file)}\n{checked.report}\n" if len(files) > 1 else checked.report, flush=True)
    if arguments.format == "json":
        print(json.dumps(wrap("check", CHECK_FORMAT_VERSION, {"files": [c.to_dict() for c in results]}), indent=2))
    elif arguments.format == "csv":
        sys.stdout.write(csv_text(COLUMNS, [list(checked.to_row().values()) for checked in results]))
    elif len(files) > 1:
        counts = Counter(checked.result for checked in results)
        tally = ", ".join(f"{result} {counts[result]:,}" for result in Result if counts[result])
        print(f"{len(files):,} files: {tally}.")
    return max(checked.result.exit_status for checked in results)
