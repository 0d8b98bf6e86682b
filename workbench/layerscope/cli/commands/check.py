"""`layerscope check`: will these models load, and what falls back."""

import argparse
import json
import sys
from collections import Counter

from layerscope_engine.base.errors import LayerscopeError, printable
from layerscope_engine.base.file_kinds import Kind

from ...api.check_settings import Selection, select
from ...api.checking import COLUMNS, Checked, Result, check_files
from ...api.planning import planned
from ...api.saved_results import document
from ...api.settings_file import read_threshold
from ...parallel.executors import executor_for
from ...render.junit import junit_xml
from ...tables import csv_text
from ..options import add_plan_options, add_workers, plan_options
from ..outputs import IMAGES, check_outputs, save_figure

HELP = "Say whether models load in Arm NN, what falls back, and why."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 if all is accelerated, 1 for a fallback, wrong values or a failure, 2 for bad input."
    )
    add = parser.add_argument
    hint = "a .tflite, .onnx, .armnn or .json file, or a folder of them (default: what layerscope.toml lists)"
    add("paths", nargs="*", metavar="PATH", help=hint)
    add_plan_options(parser, target=None, negatable=True)
    add_workers(parser)
    add("--max-fallback", metavar="PERCENT", help="pass a model if at most this share of its MACs and bytes falls back")
    config = parser.add_mutually_exclusive_group()
    config.add_argument("--config", metavar="FILE", help="the settings (default: the layerscope.toml above each model)")
    config.add_argument("--no-config", action="store_true", help="read no layerscope.toml")
    add("--format", type=str.lower, choices=("text", "json", "csv", "junit"), default="text")
    add("--plot", metavar="FILE", help=f"for one model: write a plot of its plan ({', '.join(IMAGES)})")


def _selection(arguments: argparse.Namespace) -> Selection:
    if arguments.max_fallback is not None:
        read_threshold(arguments.max_fallback, "--max-fallback")
    given = plan_options(arguments) | {"max_fallback": arguments.max_fallback}
    config = not arguments.no_config if arguments.config is None else arguments.config
    selection = select(arguments.paths or None, given, config)
    if arguments.plot and len(selection.settings) > 1:
        raise LayerscopeError(f"--plot is for one model, and there are {len(selection.settings):,}.")
    check_outputs(selection.settings, (arguments.plot, Kind.IMAGE))
    return selection


def run(arguments: argparse.Namespace) -> int:
    selection, results = _selection(arguments), list[Checked]()
    files, passed_over = selection.settings, selection.passed_over
    for note in passed_over:
        print(printable(f"layerscope: passed over {note}"), file=sys.stderr)
    with executor_for(arguments.jobs, arguments.scheduler) as executor:
        for checked in check_files(selection, executor):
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
    elif arguments.format == "junit":
        print(junit_xml(results, passed_over))
    elif len(files) > 1:
        counts = Counter(checked.result for checked in results[: len(files)])
        tally = ", ".join(f"{result} {counts[result]:,}" for result in Result if counts[result])
        print(f"{len(files):,} files: {tally}.")
    if arguments.plot and results[0].result is not Result.BAD_INPUT:
        model, options, _ = files[results[0].file].opened(results[0].file)
        save_figure(planned(model, options).plot(), arguments.plot)
    return max(checked.result.exit_status for checked in results)
