"""`layerscope compare`: models side by side, or one model in three precisions."""

import argparse
import json

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.support import Outcome

from ...api.comparing import compare, named_plans
from ...api.planning import Plan, plan_of
from ...api.quantising import precision_variants
from ...api.sharing import to_csv
from ...api.verifying import SAMPLES
from ..options import (
    add_calibration,
    add_inputs,
    add_plan_options,
    files_of,
    plan_options,
    refuse_unheeded,
    samples_named,
)
from ..outputs import IMAGES, check_outputs, save_figure

HELP = "Set models side by side: verdict, MACs, size, memory, values and time."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if every model is accelerated, 1 if not, 2 for bad input."
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="models; the values of the others are compared with the first's")
    add("--precisions", action="store_true", help="compare one float model in float32, float16 and int8")
    add_calibration(parser)
    add_inputs(parser, "samples to compare the values on (default: the calibration data, or random)")
    add("--samples", type=int, default=SAMPLES, metavar="N", help=f"the most of them to use (default: {SAMPLES})")
    add("--no-values", action="store_true", help="do not compare the values")
    add("--times", action="store_true", help="time each model on this host")
    add_plan_options(parser)
    add("--plot", metavar="FILE", help=f"write the plot of error against size and time ({', '.join(IMAGES)})")
    add("--format", type=str.lower, choices=("text", "json", "csv"), default="text")


def _plans(arguments: argparse.Namespace, calibration: object) -> dict[str, Plan]:
    options = plan_options(arguments)
    if not arguments.precisions:
        refuse_unheeded(arguments, ("calibration", "keep_float"), "is for the variants that --precisions makes")
        plans = list(named_plans(arguments.files, options).values())
        has_twins = len({made.name for made in plans}) < len(plans)
        is_named_twice = len(set(arguments.files)) < len(plans)
        return (
            dict(zip(arguments.files, plans, strict=True))
            if has_twins and not is_named_twice
            else named_plans(plans, {})
        )
    if len(arguments.files) > 1:
        raise LayerscopeError("--precisions makes the variants of one model: give one file.")
    original = plan_of(arguments.files[0], **options)
    return precision_variants(original, calibration, keep_float=arguments.keep_float, seed=arguments.seed)


def run(arguments: argparse.Namespace) -> int:
    check_outputs(
        [*arguments.files, *files_of(arguments.calibration, "--calibration"), *files_of(arguments.input)],
        (arguments.plot, Kind.IMAGE),
    )
    if arguments.plot and len(arguments.files) == 1 and not arguments.precisions:
        raise LayerscopeError("--plot needs two models or more, or --precisions.")
    if arguments.no_values:
        refuse_unheeded(arguments, ("input", "plot"), "needs the values, which --no-values leaves out")
    calibration = samples_named(arguments.calibration, "--calibration")
    inputs = None if arguments.no_values else samples_named(arguments.input, "--input") or calibration
    both = compare(
        _plans(arguments, calibration), inputs, times=arguments.times, values=not arguments.no_values,
        samples=arguments.samples, seed=arguments.seed,
    )  # fmt: skip
    if arguments.format == "csv":
        print(to_csv(both), end="")
    else:
        print(json.dumps(both.to_dict(), indent=2) if arguments.format == "json" else both)
    if arguments.plot:
        save_figure(both.plot(), arguments.plot)
    return 0 if both.result is Outcome.ACCELERATED else 1
