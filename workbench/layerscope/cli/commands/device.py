"""`layerscope device`: the command that profiles a model on a device, and what that profile says."""

import argparse
import sys
from collections.abc import Mapping

from layerscope_engine.armnn import execute_network
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.formats.loading import read_shapes
from layerscope_engine.support import FLAGS, PlanOptions

from ...api.devices import compare_with_device, file_for_device, profile_in
from ...api.sharing import chrome_trace, to_csv
from ..options import add_plan_options, plan_options, refuse_unheeded
from ..outputs import IMAGES, check_outputs, save_figure

HELP = "Read the profile that Arm NN printed on a device, and join it to the model."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With --model and no log, it prints the ExecuteNetwork command that produces one."
    add = parser.add_argument
    add("log", nargs="?", help="what Arm NN printed with profiling on")
    add("--model", metavar="FILE", help="the model that ran, to show each layer that ran elsewhere than planned")
    add_plan_options(parser, target=None, verdicts=False)
    add("--name", default="a device", help="the device's name in tables and plots")
    add("--network", help="which one to join, where the log holds several networks")
    host = parser.add_mutually_exclusive_group()
    host.add_argument("--times", action="store_true", help="also profile the model on this host")
    host.add_argument("--host", metavar="FILE", help="a profile of the model that layerscope saved")
    add("--csv", metavar="FILE", help="write the table")
    add("--plot", metavar="FILE", help=f"write the plot ({', '.join(IMAGES)})")
    add("--trace", metavar="FILE", help="write a Chrome trace, for Perfetto")


def _print_command(path: str, shapes: Mapping[str, object] | None, options: PlanOptions) -> None:
    name, model = file_for_device(path, options, shapes)
    print(execute_network.command(name, options, model, shapes=read_shapes(shapes)))
    steps = f"Copy the model to the device as {name}, run that beside it, and give its profile.log to this command."
    print(steps, execute_network.WHERE_FROM, sep="\n", file=sys.stderr)


def run(arguments: argparse.Namespace) -> int:
    options = plan_options(arguments)
    if not arguments.model and (not arguments.log or arguments.times or arguments.host):
        raise LayerscopeError("Give the model with --model." if arguments.log else "Give a device's log, or --model.")
    if not arguments.log:
        refuse_unheeded(arguments, ["target", "network", "csv", "plot", "trace"], "needs a device's log")
        _print_command(arguments.model, options.pop("shapes"), PlanOptions.of(**options))
        return 0
    if not arguments.model:
        refuse_unheeded(arguments, ["backends", "target", "route", "shapes", *FLAGS, "network"], "needs --model")
    outputs = (arguments.csv, Kind.TABLE), (arguments.trace, Kind.TRACE), (arguments.plot, Kind.IMAGE)
    check_outputs([arguments.log, arguments.model, arguments.host], *outputs)
    measured = profile_in(arguments.log, arguments.name)
    host = arguments.times or arguments.host
    joined = arguments.model and compare_with_device(
        arguments.model, measured, host, network=arguments.network, **options
    )
    shown = joined or measured
    print(shown)
    if arguments.csv:
        to_csv(shown, arguments.csv)
    if arguments.plot:
        save_figure(shown.plot(), arguments.plot)
    if arguments.trace:
        chrome_trace(measured, arguments.trace)
    return 0
