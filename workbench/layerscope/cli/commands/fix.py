"""`layerscope fix`: what to change in a layer or a model, and a .tflite with the changes made."""

import argparse
import json

from layerscope_engine.base.errors import LayerscopeError, printable
from layerscope_engine.base.file_kinds import Kind

from ...api.exporting import export
from ...api.fixing import fixes
from ...api.planning import plan_of
from ...api.saved_results import document
from ..options import (
    add_inputs,
    add_plan_options,
    add_tolerance,
    files_of,
    plan_options,
    refuse_unheeded,
    samples_named,
)
from ..outputs import check_outputs

HELP = "List the fixes for a model or a layer, and write a .tflite with them."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 if all is accelerated (with --output: in the new file, and with the original's values), "
        "1 if not, 2 for bad input."
    )
    add = parser.add_argument
    add("file", help="a .tflite, .onnx or .armnn model, or a .json file of an NNAPI model or a layer")
    add("--output", "-o", metavar="FILE", help="apply the fixes, and write the result to this new .tflite")
    add("--unbounded", action="store_true", help="also apply fixes whose effect on the values has no stated bound")
    add("--channels-last", action="store_true", help="for a converted model: make its inputs and outputs NHWC too")
    add_inputs(parser, "samples to compare the values on: a .npy or .npz file, or a folder of them (default: random)")
    add_tolerance(parser, "0.01, or 0.1 if quantised")
    add("--no-verify", action="store_true", help="do not compare the new file's values with the original's")
    add_plan_options(parser)
    add("--format", type=str.lower, choices=("text", "json"), default="text")


def _list(arguments: argparse.Namespace) -> int:
    writing = ("unbounded", "channels_last", "input", "seed", "no_verify")
    refuse_unheeded(arguments, writing, "is about the new file, so it needs --output")
    if arguments.tolerance is not None:
        raise LayerscopeError("--tolerance is about the new file, so it needs --output.")
    made = plan_of(arguments.file, **plan_options(arguments))
    is_layer = not made.model.is_imported and len(made.model.nodes) == 1
    found = fixes(made.model.layers[0], made.backends, target=made.target) if is_layer else fixes(made)
    if arguments.format == "json":
        body = {"applied": [], "written": None, "fixes": [fix.to_dict() for fix in found], "plan": made.to_dict()}
        print(json.dumps(document("fixes", body), indent=2))
    else:
        print(printable(made.headline), found, sep="\n\n")
    return 0 if made.accelerated else 1


def _write(arguments: argparse.Namespace) -> int:
    check_outputs([arguments.file, *files_of(arguments.input)], (arguments.output, Kind.TFLITE))
    made = export(
        arguments.file, arguments.output, **plan_options(arguments), inputs=samples_named(arguments.input, "--input"),
        tolerance=arguments.tolerance, seed=arguments.seed, verify=not arguments.no_verify,
        unbounded=arguments.unbounded, channels_last=arguments.channels_last,
    )  # fmt: skip
    print(json.dumps(made.to_dict(), indent=2) if arguments.format == "json" else made)
    return 0 if made.passed else 1


def run(arguments: argparse.Namespace) -> int:
    return _list(arguments) if arguments.output is None else _write(arguments)
