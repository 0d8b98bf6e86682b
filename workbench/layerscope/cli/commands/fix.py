"""`layerscope fix`: what to change in a layer or a model, and a .tflite with the changes made."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from layerscope_engine.base.errors import LayerscopeError, printable
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.formats import load
from layerscope_engine.support import PlanOptions
from layerscope_engine.transforms.fixes import Fix

from ...api.fixing import fixes, repair
from ...api.planning import Plan, compare_plans, planned
from ...api.saved_results import document
from ...api.saving import planned_as_tflite, save_tflite
from ..options import add_plan_options, plan_options
from ..outputs import check_outputs

HELP = "List the fixes for a model or a layer, and write a .tflite with them."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if all is accelerated (with --output: in the new file), 1 if not, 2 for bad input."
    add = parser.add_argument
    add("file", help="a .tflite or .onnx model, or a .json file of an NNAPI model or a layer")
    add("--output", "-o", metavar="FILE", help="apply the fixes, and write the result to this new .tflite")
    add("--unbounded", action="store_true", help="also apply fixes whose effect on the values has no stated bound")
    add("--channels-last", action="store_true", help="for a converted model: make its inputs and outputs NHWC too")
    add_plan_options(parser)
    add("--format", type=str.lower, choices=("text", "json"), default="text")


def _listed(found: Sequence[Fix]) -> list[dict[str, object]]:
    return [fix.to_dict() for fix in found]


def _left(made: Plan) -> Sequence[Fix]:
    """Finds the fixes that are left. A file of one layer gets that layer's alternatives."""
    is_layer = not made.model.is_imported and len(made.model.nodes) == 1
    return fixes(made.model.layers[0], made.backends, target=made.target) if is_layer else fixes(made)


def _read_back(written: Path, copy: Plan) -> Plan:
    """Plans the written file, since its verdict is the one that counts. A pipe cannot be read again."""
    return planned(load(written), copy.options) if written.is_file() else copy


def run(arguments: argparse.Namespace) -> int:
    check_outputs([arguments.file], (arguments.output, Kind.TFLITE))
    if arguments.unbounded and not arguments.output:
        raise LayerscopeError("--unbounded says what to apply, so it needs --output.")
    if arguments.channels_last and not arguments.output:
        raise LayerscopeError("--channels-last says what to write, so it needs --output.")
    options = plan_options(arguments)
    model, chosen = load(arguments.file, options.pop("shapes", None)), PlanOptions.of(**options)
    if arguments.output:
        before = after = planned_as_tflite(model, chosen, channels_last=arguments.channels_last)
    else:
        before = after = planned(model, chosen)
    blocks: list[object] = [printable(before.headline)]
    applied: Sequence[Fix] = []
    written = None
    if arguments.output:
        after, applied = repair(before, unbounded=arguments.unbounded)
        if after.accelerated or applied or after.changes:
            written = save_tflite(after, arguments.output)
            after = _read_back(written, after)
            blocks += [applied, compare_plans(before, after)] if applied else ["No fix was applied."]
            blocks += [printable(after.headline), printable(f"Wrote {written}.")]
        else:
            blocks.append("No fix was applied, so no file was written.")
    left = _left(after)
    if left or not written or not after.accelerated:
        blocks.append(left)
    if arguments.output and not arguments.unbounded and any(not fix.error.is_bounded for fix in left):
        blocks.append("A fix whose effect on the values has no bound is applied only with --unbounded.")
    if arguments.format == "json":
        body = {"applied": _listed(applied), "written": written and str(written), "fixes": _listed(left)}
        blocks = [json.dumps(document("fixes", body | {"plan": after.to_dict()}), indent=2)]
    print(*blocks, sep="\n\n")
    return 0 if after.accelerated else 1
