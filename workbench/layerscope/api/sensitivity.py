"""Which layers cost the most accuracy in int8 or in Float16."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.progress import Progress
from layerscope_engine.graph import Model, Node
from layerscope_engine.tensors import F32
from layerscope_engine.transforms.precision.calibrated import Calibrated
from layerscope_engine.transforms.precision.choosing import chosen
from layerscope_engine.transforms.precision.float16 import LARGEST
from layerscope_engine.transforms.precision.int8 import in_int8
from layerscope_engine.transforms.precision.layer_traits import clamp_of

from ..parallel.progress import reporting
from .comparing import sample_count
from .planning import plan_of
from .quantising import INT8, PRECISIONS, FloatModel

if TYPE_CHECKING:
    import pandas as pd

MAX_OPERATORS = 2000
"""The work grows with the square of their number."""

_COLUMNS = ["operator", "name", "type", "error", "largest", "note"]
_OVERFLOWS = f"It overflows: Float16 ends at {LARGEST:,.0f}."


def _groups(floating: FloatModel, calibrated: Calibrated) -> dict[int, list[int]]:
    """Returns the operators that stand for each of the original's. A ReLU goes with the layer that it alone reads."""
    groups, homes = defaultdict(list), dict(floating.origins.of)
    for number, nodes in calibrated.operators.items():
        source = nodes[0].inputs[0] if clamp_of(nodes[0].layer) else ""
        if (writer := calibrated.index.writer(source)) and calibrated.index.only_reader(source):
            homes[number] = homes.get(writer.operator or 0, homes.get(number, 0))
        is_float = any(calibrated.model.tensors[n].dtype is F32 for node in nodes for n in node.inputs + node.outputs)
        if number in homes and is_float:
            groups[homes[number]].append(number)
    return groups


def _in_float16(model: Model, nodes: list[Node]) -> Model:
    from layerscope_engine.runtime.float16 import with_rounding

    def floats(names: Iterator[str]) -> list[str]:
        return [name for name in names if model.tensors[name].dtype is F32 and name not in model.foreign_types]

    read, made = floats(n for node in nodes for n in node.inputs), floats(n for node in nodes for n in node.outputs)
    values = [*made, *(name for name in read if name in model.inputs)]
    return with_rounding(model, dict.fromkeys(values, False), {name for name in read if name in model.constants})


def _largest(calibrated: Calibrated, nodes: list[Node]) -> float:
    seen = [calibrated.statistics.extremes.get(name) for node in nodes for name in node.outputs]
    return max((extremes.peak for extremes in seen if extremes), default=math.nan)


def sensitivity(
    model: object,
    precision: str = INT8,
    calibration: object = None,
    *,
    samples: int = 4,
    seed: int = 0,
    progress: Progress | bool = True,
    **options: Any,
) -> "pd.DataFrame":
    """Returns a row for each operator, with the error at the outputs when it alone is rounded; the worst comes first.

    Args:
        model: A float Model, a plan, or anything that `load` takes.
        precision: "int8" or "float16".
        calibration: Samples of the inputs, as for `quantize`. All of them give the ranges.
        samples: On how many of them, from the first, the errors are measured.
        seed: For the random calibration data.
        progress: False hides the bar. A function is told the work done, the total and a label.
        **options: Those of `plan`. A plan keeps its own but for those given.
    """
    import pandas as pd

    from layerscope_engine.runtime.inputs import zero_inputs
    from layerscope_engine.runtime.sensitivity import costs

    is_int8, floating = PRECISIONS[precision] == INT8, FloatModel(plan_of(model, **options))
    if (size := len({node.operator for node in floating.model.nodes})) > MAX_OPERATORS:
        raise LayerscopeError(f"It has {size:,} operators, and the limit is {MAX_OPERATORS:,}. Cut it into parts.")
    stream = floating.samples(calibration, seed)
    first = list(itertools.islice(stream, sample_count(samples)))
    with reporting(progress) as tick:
        calibrated = floating.calibrated(itertools.chain(first, stream), tick)
        groups, float_model = _groups(floating, calibrated), calibrated.model
        nodes = {old: [node for new in group for node in calibrated.operators[new]] for old, group in groups.items()}
        largest = {old: _largest(calibrated, members) for old, members in nodes.items()}
        if is_int8:
            choice = chosen(calibrated, {})
            tried = {old: part for old, group in groups.items() if (part := choice.quantised & set(group))}.items()
            variants = (in_int8(calibrated, part) for _, part in tried)
            notes = {
                old: f"It stays float. {choice.kept[new]}"
                for old in groups
                for new in groups[old]
                if new in choice.kept
            }
            measured = [old for old, _ in tried]
        else:
            variants, measured = (_in_float16(float_model, members) for members in nodes.values()), list(nodes)
            notes = {old: _OVERFLOWS for old, peak in largest.items() if peak > LARGEST}
        zeros = zero_inputs(float_model)
        total, fed = len(first) * len(measured), [zeros | sample for sample in first]
        found = costs(float_model, variants, fed, lambda done: tick(done, total, "Rounding each layer in turn"))
    errors, origins = dict(zip(measured, found, strict=True)), floating.origins
    rows = [
        (old, origins.name(old), origins.kind(old), errors.get(old, math.nan), largest[old], notes.get(old, ""))
        for old in groups
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS).sort_values("error", ascending=False, kind="stable", ignore_index=True)
    table.attrs = {"model": floating.original.name, "precision": PRECISIONS[precision], "samples": len(first)}
    return table
