"""Reductions and normalisations."""

import math
from collections.abc import Callable, Sequence

from layerscope_engine.graph.ops import Inexpressible, Value, statistics
from layerscope_engine.graph.ops.elementwise import affine, clip, reciprocal, unary
from layerscope_engine.graph.ops.movement import expand, flip, reshape, squeeze
from layerscope_engine.layers.shapes import axis_index
from layerscope_engine.tensors import S64

from .table import MICROSOFT, Ints, Operator, handles, ints, number

Reduction = Callable[[Value, Sequence[int], bool], Value]


def _log_sum_exp(x: Value, axes: Sequence[int], keep: bool) -> Value:
    peak = clip(statistics.reduce("Max", x, axes), -3e38, 3e38)
    made = unary("Log", statistics.reduce("Sum", unary("Exp", x - peak), axes)) + peak
    return made if keep else squeeze(made, axes)


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceL1": lambda x, axes, keep: statistics.norm(x, 1, axes, keep),
    "ReduceL2": lambda x, axes, keep: statistics.norm(x, 2, axes, keep),
    "ReduceSumSquare": lambda x, axes, keep: statistics.reduce("Sum", x * x, axes, keep),
    "ReduceLogSum": lambda x, axes, keep: unary("Log", statistics.reduce("Sum", x, axes, keep)),
    "ReduceLogSumExp": _log_sum_exp,
}

handles("CumSum")(
    lambda x, axis, exclusive=0, reverse=0: statistics.cumulative_sum(x, number(axis), exclusive, reverse)
)
handles("TopK")(lambda x, k, axis=-1, largest=1, sorted=1: statistics.top_k(x, number(k), axis, largest))
handles("InstanceNormalization")(
    lambda x, gain, shift, epsilon=1e-5: statistics.group_norm(x, x.shape[1], gain, shift, epsilon)
)
handles("LRN")(
    lambda x, size, alpha=1e-4, beta=0.75, bias=1.0: statistics.local_response_norm(x, size, alpha, beta, bias)
)


@handles(*_REDUCTIONS, "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd")
def reduce(x: Value, axes: Ints = None, *, op: Operator, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Value:
    kind, chosen = op.node.op_type, ints(axes) or ([] if noop_with_empty_axes else range(x.rank))
    if not x.size:
        raise Inexpressible("It reduces an empty tensor.")
    if kind in _REDUCTIONS:
        return _REDUCTIONS[kind](x, chosen, bool(keepdims))
    return statistics.reduce(kind.removeprefix("Reduce"), x, chosen, bool(keepdims))


@handles("ArgMax", "ArgMin")
def arg_extreme(x: Value, *, op: Operator, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Value:
    function = op.node.op_type.removeprefix("Arg")
    if not select_last_index:
        return statistics.arg_extreme(function, x, axis, bool(keepdims))
    from_end = statistics.arg_extreme(function, flip(x, [axis]), axis, bool(keepdims))
    return x.graph.array(x.shape[axis] - 1, S64) - from_end


@handles("Softmax", "LogSoftmax")
def softmax(x: Value, *, op: Operator, axis: int | None = None) -> Value:
    return softmax_in(op.opset, x, axis, log=op.node.op_type == "LogSoftmax")


def softmax_in(opset: int, x: Value, axis: int | None, *, log: bool = False) -> Value:
    """Before opset 13, it runs over all axes from `axis` on."""
    if opset >= 13:
        return statistics.softmax(x, -1 if axis is None else axis, log)
    axis = axis_index(min(1, x.rank - 1) if axis is None else axis, x.rank)
    return reshape(statistics.softmax(reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:]))), -1, log), x.shape)


@handles("BatchNormalization")
def batch_norm(
    x: Value,
    gain: Value,
    shift: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
    is_test: int = 1,
) -> Value:
    if training_mode or mean.rank != 1:
        raise Inexpressible("It is in training mode, or has statistics for each position.")
    return statistics.batch_norm(x, gain, shift, mean, variance, epsilon)


@handles("LayerNormalization")
def layer_norm(
    x: Value, gain: Value, shift: Value | None = None, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> list[Value]:
    normal, mean, deviation = statistics.standardised(x, range(axis_index(axis, x.rank), x.rank), epsilon)
    return [affine(normal, gain, shift), mean, reciprocal(deviation)]


@handles("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(x: Value, gain: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Value:
    return statistics.rms_norm(x, range(axis_index(axis, x.rank), x.rank), gain, epsilon)


@handles("SkipLayerNormalization", domain=MICROSOFT)
def skip_layer_norm(
    x: Value, skip: Value, gain: Value, shift: Value | None = None, bias: Value | None = None, *, epsilon: float = 1e-12
) -> list[Value]:
    total = affine(x + skip, None, bias)
    return [*layer_norm(total, gain, shift, epsilon=epsilon), total]


@handles("GroupNormalization")
def group_norm(x: Value, *terms: Value, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1) -> Value:
    """Before opset 21, it had one gain and one shift for each group."""
    spread = (expand(reshape(term, (term.size, 1)), (term.size, x.shape[1] // term.size)) for term in terms)
    gain, shift = (reshape(term, x.shape[1:2]) for term in spread)
    return statistics.group_norm(x, num_groups, gain, shift, epsilon)


@handles("LpNormalization")
def unit_length(x: Value, *, axis: int = -1, p: int = 2) -> Value:
    return x / clip(statistics.norm(x, p, [axis]), 1e-30, None)
