"""`layerscope quantize`: a float model as an int8 or Float16 .tflite, with what that costs and gains."""

import argparse
import json
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, printable
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.support import Outcome

from ...api.comparing import compare
from ...api.planning import plan_of, planned
from ...api.quantising import FLOAT16, INT8, PRECISIONS, quantize
from ...api.saving import check_destination, save_tflite, tflite_options
from ...api.sensitivity import sensitivity
from ...render import text
from ...render.comparisons import sensitivity_text
from ..options import (
    add_calibration,
    add_inputs,
    add_plan_options,
    add_tolerance,
    files_of,
    plan_options,
    refuse_unheeded,
    samples_named,
)
from ..outputs import check_outputs

HELP = "Write a float model as a .tflite in int8 or Float16, or show which layers cost the most accuracy."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 if the new file is accelerated and within any --tolerance, 1 if not, 2 for bad input."
    )
    add = parser.add_argument
    add("file", help="a float .tflite or .onnx model, or a .json file of an NNAPI model")
    add("--output", "-o", metavar="FILE", help="the new .tflite")
    add("--precision", "--to", default=INT8, help=f"{INT8} or {FLOAT16} (default: {INT8})")
    add_calibration(parser)
    add("--io", metavar="TYPE", help="float, int8 or uint8: the type of the inputs and outputs (default: float)")
    add(
        "--sensitivity",
        type=int,
        nargs="?",
        const=10,
        metavar="N",
        help="list the N layers that cost the most accuracy (default: 10)",
    )
    add_inputs(parser, "samples to measure the difference on (default: the first of the calibration data)")
    add_tolerance(parser, "any")
    add_plan_options(parser)
    add("--format", type=str.lower, choices=("text", "json"), default="text")


def _check(arguments: argparse.Namespace) -> None:
    if arguments.sensitivity is not None and (arguments.sensitivity < 1 or arguments.format == "json"):
        raise LayerscopeError("--sensitivity takes a number from 1, and prints text.")
    if arguments.output:
        check_destination(arguments.output)
    elif not arguments.sensitivity:
        raise LayerscopeError("Name the new file with --output, or ask for --sensitivity.")
    else:
        refuse_unheeded(
            arguments, ("keep_float", "io", "input", "tolerance"), "is about the new file, so it needs --output"
        )
    data = [*files_of(arguments.calibration, "--calibration"), *files_of(arguments.input)]
    check_outputs([arguments.file, *data], (arguments.output, Kind.TFLITE))


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    precision, calibration = PRECISIONS[arguments.precision], samples_named(arguments.calibration, "--calibration")
    original = plan_of(arguments.file, **plan_options(arguments))
    shared: dict[str, Any] = {"precision": precision, "calibration": calibration, "seed": arguments.seed}
    if arguments.sensitivity:
        print(
            sensitivity_text(sensitivity(original, **shared), arguments.sensitivity),
            end="\n\n" if arguments.output else "\n",
        )
    if not arguments.output:
        return 0
    model = quantize(original, **shared, keep_float=arguments.keep_float, io=arguments.io or "float")
    options = tflite_options(model, original.options)
    sides = {"original": plan_of(original, reduce_fp32_to_fp16=False), precision: planned(model, options)}
    both = compare(sides, samples_named(arguments.input, "--input") or calibration, seed=arguments.seed)
    written, new = save_tflite(model, arguments.output), both.entries[1]
    is_past = arguments.tolerance is not None and (new.difference is None or new.difference > arguments.tolerance)
    if arguments.format == "json":
        print(json.dumps(both.to_dict() | {"written": str(written), "changes": list(model.changes)}, indent=2))
    else:
        changes = "\n".join(text.wrapped(change, "  - ", "    ") for change in model.changes)
        print(printable(f"Wrote {written}:"), changes, "", both, sep="\n")
        if is_past:
            print(f"\nThe values differ past the tolerance of {arguments.tolerance:g}. --sensitivity shows where.")
    return 0 if new.result is Outcome.ACCELERATED and not is_past else 1
