"""`layerscope profile`: where a model's or a layer's time goes on this host."""

import argparse
import json

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.file_kinds import Kind

from ...api.profiling import profile
from ...api.sharing import chrome_trace
from ...tables.timings import total_seconds
from ..options import add_inputs, add_plan_options, files_of, inputs_of, plan_options
from ..outputs import IMAGES, check_outputs, save_figure

HELP = "Time each layer of a model on this host."

_NOTHING_TIMED, _INTERRUPTED = 1, 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a .tflite, .onnx or .armnn model, or a .json file of an NNAPI model or a layer")
    add("--backends", "--backend", metavar="A,B", help="the backends to time (default: all)")
    add_plan_options(parser, backends=False)
    add_inputs(parser)
    add("--threads", type=int, help="CPU threads (default: torch's)")
    add("--budget", type=float, default=2.0, metavar="SECONDS", help="for each backend's repeats (default: 2)")
    add("--no-errors", action="store_true", help="do not compare values with CpuRef's")
    add("--fp16", action="store_true", help="compute Float32 layers in Float16 on GpuAcc")
    add("--tf32", action="store_true", help="allow TF32 on GpuAcc")
    add("--device", help="the GPU for GpuAcc, such as cuda:1")
    add("--top", type=int, default=10, help="how many of the slowest layers to print (default: 10)")
    add("--json", action="store_true", help="print the whole profile as JSON instead")
    add("--save", metavar="FILE", help="write the profile (.json) or its table (.csv)")
    add("--trace", metavar="FILE", help="write a Chrome trace, for Perfetto")
    add("--plot", metavar="FILE", help=f"write the plot of time by layer ({', '.join(IMAGES)})")


def _check(arguments: argparse.Namespace) -> None:
    """Refuses now what would otherwise fail only after the measurement."""
    if arguments.top < 0:
        raise LayerscopeError(f"--top takes a number from 0, not {arguments.top}.")
    is_table = (arguments.save or "").casefold().endswith(".csv")
    check_outputs(
        [arguments.file, *files_of(arguments.input)],
        (arguments.save, Kind.TABLE if is_table else Kind.PROFILE),
        (arguments.trace, Kind.TRACE),
        (arguments.plot, Kind.IMAGE),
    )


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    result = profile(
        arguments.file, **plan_options(arguments), inputs=inputs_of(arguments),
        threads=arguments.threads, budget=arguments.budget, seed=arguments.seed,
        errors=not arguments.no_errors, fp16=arguments.fp16, tf32=arguments.tf32, device=arguments.device,
    )  # fmt: skip
    print(json.dumps(result.record.to_dict(), indent=1) if arguments.json else result.to_text(arguments.top))
    timed = any(map(total_seconds, result.record.backends))
    if arguments.save:
        result.save(arguments.save)
    if arguments.plot and timed:
        save_figure(result.plot_layers(), arguments.plot)
    if arguments.trace and timed:
        chrome_trace(result, arguments.trace)
    return _INTERRUPTED if not result.record.complete else 0 if timed else _NOTHING_TIMED
