"""`layerscope explain`: what the warnings in an Arm NN log mean."""

import argparse
import json
import sys
from pathlib import Path

from layerscope_engine.armnn.logs.lines import MAX_LOG_BYTES, check_length, decoded
from layerscope_engine.base.errors import LayerscopeError

from ...api.explaining import explain
from ...api.saved_results import document
from ..options import add_plan_options, plan_options

HELP = "Explain the warnings and errors in an Arm NN log: the rule, the cause and the fix of each."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Backends, target, route and the Float16 option follow from the log where they are left out."
    parser.add_argument("log", nargs="?", default="-", help="the log's file (default: paste or pipe it in)")
    parser.add_argument("--model", metavar="FILE", help="the model that was loaded, to name its layers")
    add_plan_options(parser, target=None, verdicts=False)
    parser.add_argument("--format", type=str.lower, choices=("text", "json", "csv"), default="text")


def _pasted() -> str:
    if sys.stdin.isatty():
        print("Paste the log, then press Ctrl+D (on Windows, Ctrl+Z and Enter).", file=sys.stderr)
    data = sys.stdin.buffer.read(MAX_LOG_BYTES + 1)
    check_length(len(data))
    if not data.strip():
        raise LayerscopeError("No log was given: name its file, or pipe it in.")
    return decoded(data)


def run(arguments: argparse.Namespace) -> int:
    options = plan_options(arguments)
    explained = explain(_pasted() if arguments.log == "-" else Path(arguments.log), arguments.model, **options)
    if arguments.format == "json":
        print(json.dumps(document("explanation", explained.to_dict()), indent=2))
    else:
        sys.stdout.write(explained.to_csv() if arguments.format == "csv" else f"{explained}\n")
    return 0
