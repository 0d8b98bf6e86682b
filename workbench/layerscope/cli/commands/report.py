"""`layerscope report`: one HTML page about a model, to send to others."""

import argparse
from pathlib import Path

from layerscope_engine.base.errors import printable
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.writing import check_writable, write_file

from ...api.devices import profile_in
from ...api.planning import plan_of
from ...api.profiling import load_profile, profile
from ...api.sharing import html_report
from ..options import add_plan_options, plan_options

HELP = "Write a self-contained HTML report on a model."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a .tflite, .onnx or .armnn model, or a .json file of an NNAPI model or a layer")
    add("--output", "-o", metavar="FILE", help="the page to write (default: the model's name with .html, here)")
    add_plan_options(parser)
    add("--times", action="store_true", help="also profile the model on this host")
    add("--profile", action="append", default=[], metavar="FILE", help="include a profile that layerscope saved")
    add("--device", action="append", default=[], metavar="LOG", help="include a profile that Arm NN printed")


def run(arguments: argparse.Namespace) -> int:
    made = plan_of(arguments.file, **plan_options(arguments))
    output, named = arguments.output or f"{Path(arguments.file).stem}.html", bool(arguments.output)
    check_writable(output, Kind.REPORT, inputs=[arguments.file, *arguments.profile, *arguments.device], named=named)
    profiles = [*map(load_profile, arguments.profile), *map(profile_in, arguments.device)]
    if arguments.times:
        profiles.append(profile(made))
    write_file(output, html_report(made, profiles=profiles), Kind.REPORT, named=named)
    print(printable(made.headline), printable(f"Wrote {output}."), sep="\n")
    return 0
