"""`layerscope sweep`: verdicts and times over a grid of changes to a layer or a model."""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from layerscope_engine.base.errors import LayerscopeError, brief, printable
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.layers import layer_type

from ...api.sharing import to_csv
from ...api.sweeping import plot_sweep, sweep, sweep_variables
from ...parallel.executors import executor_for
from ..options import (
    add_allow,
    add_calibration,
    add_shapes,
    add_target,
    add_workers,
    files_of,
    refuse_unheeded,
    samples_named,
    shapes_of,
)
from ..outputs import IMAGES, check_outputs, save_figure

if TYPE_CHECKING:
    import pandas as pd

HELP = "Vary a layer, or a model's input size or precision, and see where support ends and how cost grows."

_INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("subject", help="a model, a saved layer, or a layer type such as Convolution2d for a typical one")
    add("--vary", action="append", default=[], metavar="NAME=VALUES",
        help="such as channels=8..64:8 or dtype=Float32,QAsymmS8; leave it out to list the names")  # fmt: skip
    add("--dimension", action="append", default=[], metavar="NAME=AXES",
        help="name axes that a model's inputs share, to --vary as one: sequence=ids[1],mask[1]")  # fmt: skip
    add_calibration(parser, keep_float=False)
    add("--backends", metavar="A,B", help="the backends to ask (default: all)")
    add_target(parser)
    add("--route", help="a model's way into Arm NN (default: the usual one for its format)")
    add_shapes(parser)
    add_allow(parser)
    add("--times", action="store_true", help="also time each row on this host")
    add("--budget", type=float, metavar="SECONDS", help="for each row's repeats (default: 0.2)")
    add("--threads", type=int, help="CPU threads for the timing (default: torch's)")
    add("--results", metavar="FILE", help="write results here as they come, and resume from them")
    add("--csv", metavar="FILE", help="write the table here and print a summary (default: print the table as CSV)")
    add("--plot", metavar="FILE", help=f"write the plot ({', '.join(IMAGES)})")
    add_workers(parser)


def _by_name(given: list[str], option: str, form: str) -> dict[str, str]:
    axes: dict[str, str] = {}
    for entry in given:
        name, found, values = entry.rpartition("=")
        if not found:
            raise LayerscopeError(f"{option} takes {form}, not {brief(entry)}.")
        if name.strip() in axes:
            raise LayerscopeError(f"{option} names {brief(name)} twice: give all its values at once.")
        axes[name.strip()] = values
    return axes


def _summary(table: "pd.DataFrame") -> str:
    counts = {str(backend): part["status"].value_counts() for backend, part in table.groupby("backend", sort=False)}
    return "\n".join(f"{b}: " + ", ".join(f"{n:,} {status}" for status, n in c.items()) for b, c in counts.items())


def run(arguments: argparse.Namespace) -> int:
    name, shapes = arguments.subject, shapes_of(arguments)
    subject = layer_type(name).sample() if name.strip().isalnum() and not os.path.lexists(name) else name
    if not arguments.times:
        refuse_unheeded(arguments, ["budget", "threads"], "needs --times")
    if not arguments.vary:
        refuse_unheeded(
            arguments, ["dimension", "calibration", "times", "results", "csv", "plot"], "needs something to --vary"
        )
        print(*map(printable, sweep_variables(subject, shapes)), sep="\n")
        return 0
    check_outputs(
        [name, *files_of(arguments.calibration, "--calibration")],
        (arguments.results, Kind.SWEEP),
        (arguments.csv, Kind.TABLE),
        (arguments.plot, Kind.IMAGE),
    )
    axes = _by_name(arguments.vary, "--vary", "NAME=VALUES, such as channels=8..64:8")
    dimensions = _by_name(arguments.dimension, "--dimension", "NAME=AXES, such as sequence=ids[1],mask[1]")
    budget = 0.2 if arguments.budget is None else arguments.budget
    with executor_for(arguments.jobs, arguments.scheduler) as executor:
        table = sweep(
            subject, axes, backends=arguments.backends, target=arguments.target, shapes=shapes,
            route=arguments.route, times=arguments.times, budget=budget, threads=arguments.threads,
            allow=arguments.allow or (), path=arguments.results, executor=executor, dimensions=dimensions,
            calibration=samples_named(arguments.calibration, "--calibration"),
        )  # fmt: skip
    text = to_csv(table, arguments.csv)
    sys.stdout.write(_summary(table) + "\n" if arguments.csv else text)
    if arguments.plot and len(table):
        save_figure(plot_sweep(table), arguments.plot)
    return 0 if table.attrs["complete"] else _INTERRUPTED
