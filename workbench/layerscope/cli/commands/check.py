"""`layerscope check`: will these models load, and what falls back."""

import argparse
import json
import sys
from collections import Counter

from layerscope_engine.base.errors import LayerscopeError, brief, printable
from layerscope_engine.tensors.values import read_real

from ...api.checking import COLUMNS, Checked, Result, Settings, check_files
from ...api.finding_models import files_in
from ...api.saved_results import document
from ...parallel.executors import executor_for
from ...tables import csv_text
from ..options import add_plan_options, add_workers, plan_options

HELP = "Say whether models load in Arm NN, what falls back, and why."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 if all is accelerated, 1 for a fallback, wrong values or a failure, 2 for bad input."
    )
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a .tflite, .onnx, .armnn or .json file, or a folder of them"
    )
    add_plan_options(parser)
    add_workers(parser)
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


def run(arguments: argparse.Namespace) -> int:
    most = None if arguments.max_fallback is None else _fraction(arguments.max_fallback)
    settings = Settings.of(**plan_options(arguments), max_fallback=most)
    (files, passed_over), results = files_in(arguments.paths), list[Checked]()
    for note in passed_over:
        print(printable(f"layerscope: passed over {note}"), file=sys.stderr)
    with executor_for(arguments.jobs, arguments.scheduler) as executor:
        for checked in check_files(files, settings, executor):
            results.append(checked)
            if checked.result is Result.BAD_INPUT:
                print(f"layerscope: {checked.headline}", file=sys.stderr)
            elif arguments.format == "text":
                print(
                    f"== {printable(checked.file)}\n{checked.report}\n" if len(files) > 1 else checked.report,
                    flush=True,
                )
    if arguments.format == "json":
        print(
            json.dumps(
                document("check", {"files": [c.to_dict() for c in results], "passed_over": passed_over}), indent=2
            )
        )
    elif arguments.format == "csv":
        sys.stdout.write(csv_text(COLUMNS, [list(checked.to_row().values()) for checked in results]))
    elif len(files) > 1:
        counts = Counter(checked.result for checked in results)
        tally = ", ".join(f"{result} {counts[result]:,}" for result in Result if counts[result])
        print(f"{len(files):,} files: {tally}.")
    return max(checked.result.exit_status for checked in results)
