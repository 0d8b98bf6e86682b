"""`layerscope report`: one HTML page about a model, to send to others."""

import argparse
from pathlib import Path

from layerscope_engine.planner import DEFAULT_BACKENDS

from ...devices import profile_in
from ...plan_reports import printable
from ...planning import plan
from ...profiling import load_profile, profile
from ...sharing import html_report
from ..options import add_plan_options, plan_options
from ..outputs import check_outputs

HELP = "Write a self-contained HTML report on a model."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a .tflite or .onnx model, or a .json file of an NNAPI model or a layer")
    add("--output", "-o", metavar="FILE", help="the page to write (default: the model's name with .html, here)")
    add_plan_options(parser)
    add("--times", action="store_true", help="also profile the model on this host")
    add("--profile", action="append", default=[], metavar="FILE", help="include a profile that layerscope saved")
    add("--device", action="append", default=[], metavar="LOG", help="include a profile that Arm NN printed")


def run(arguments: argparse.Namespace) -> int:
    options = plan_options(arguments)
    made = plan(arguments.file, options.pop("backends") or DEFAULT_BACKENDS, **options)
    output = arguments.output or f"{Path(arguments.file).stem}.html"
    for source in (arguments.file, *arguments.profile, *arguments.device):
        check_outputs(source, output)
    profiles = [*map(load_profile, arguments.profile), *map(profile_in, arguments.device)]
    if arguments.times:
        profiles.append(profile(made.model, made.backends, target=made.target))
    html_report(made, output, profiles=profiles)
    print(printable(made.headline), f"Wrote {output}.", sep="\n")
    return 0
