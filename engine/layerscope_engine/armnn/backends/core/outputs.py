"""Output shapes: Optimize() demands those that it infers, and a warning names those that the layer implies."""

from collections.abc import Iterator

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers import LAYER_TYPES, Fill, Layer, StandIn
from layerscope_engine.layers.common import Unary
from layerscope_engine.layers.recurrent import Gated
from layerscope_engine.layers.structure import Terminal
from layerscope_engine.support import Tag, Target
from layerscope_engine.support.rules import Findings, Found, Stage
from layerscope_engine.tensors import Shape

from .inference import OWN_WAY
from .registry import failure, load_checks, role_of, value_checks, warning

NO_SHAPE = failure(
    "no-output-shape",
    "To load, the output's shape must follow from the inputs and the descriptor.",
    "The {subject} prevents that. {why}",
    source="Layer.cpp",
    tags=Tag.SHAPE,
)
WRONG_SHAPE = failure(
    "output-shape",
    "To load, the {subject} must have the shape that Optimize() infers, {wanted}.",
    "It is {shape}.",
    summary="To load, the output must have the shape that Optimize() infers.",
    source="Layer.cpp",
    tags=Tag.SHAPE,
)
INCONSISTENT = warning(
    "inputs-contradict", "The inputs and the descriptor should agree with each other.", "The {subject} does not. {why}"
)
UNEXPECTED_SHAPE = warning(
    "output-shape",
    "The {subject} should have the shape {wanted}, which follows from the inputs and the descriptor.",
    "It is {shape}.",
    tags=Tag.SHAPE,
)

_INFERRED = [kind for kind in LAYER_TYPES.values() if not issubclass(kind, Terminal | Fill | StandIn)]
_SAME_SHAPE = [kind for kind in _INFERRED if kind.infer_shapes is Unary.infer_shapes]


def squeezed(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def _misshapen(layer: Layer, shapes: tuple[Shape, ...]) -> Iterator[tuple[str, Shape, Shape]]:
    """The name, the shape and the wanted shape of each output that differs."""
    names = [name for name in layer.tensors if role_of(layer, name) == "result"]
    for name, tensor, wanted in zip(names, layer.results, shapes, strict=False):
        if tensor.shape != wanted:
            yield name, tensor.shape, wanted


@load_checks(*_SAME_SHAPE, stage=Stage.OUTPUTS)
def same_shape(layer: Unary, target: Target) -> Found:
    wanted, shape = layer.input.shape, layer.output.shape
    return () if shape == wanted else (WRONG_SHAPE("output", wanted=wanted, shape=shape),)


@load_checks(
    *(kind for kind in _INFERRED if kind not in _SAME_SHAPE and not issubclass(kind, Gated)), stage=Stage.OUTPUTS
)
def inferred_shape(layer: Layer, target: Target) -> Found:
    infer = OWN_WAY.get(type(layer))
    try:
        shapes = infer(layer) if infer else layer.infer_shapes()
    except ShapeError as error:
        return (NO_SHAPE(error.field, why=error.message),)
    if (output := layer.__dict__.get("output")) and output.shape == shapes[0]:
        return ()
    return tuple(WRONG_SHAPE(name, wanted=wanted, shape=shape) for name, shape, wanted in _misshapen(layer, shapes))


@value_checks(*_INFERRED, stage=Stage.OUTPUTS)
def implied_shape(layer: Layer, target: Target) -> Findings:
    """A scalar and a vector of one value stand for each other."""
    try:
        shapes = layer.infer_shapes()
    except ShapeError as error:
        yield INCONSISTENT(error.field, why=error.message)
        return
    for name, shape, wanted in _misshapen(layer, shapes):
        if (shape or (1,)) != (wanted or (1,)):
            found = UNEXPECTED_SHAPE(name, wanted=wanted, shape=shape)
            yield found.as_warning() if squeezed(shape) == squeezed(wanted) else found
