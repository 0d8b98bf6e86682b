"""LayerSupportHandle, and the free functions of Arm NN 20.02."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.layers import DetectionPostProcess, Gather, Layer, Splitter, ViewsDescriptor
from layerscope_engine.support import DEFAULT_TARGET, Backend, Target, backend_of, support, target_of
from layerscope_engine.tensors import TensorInfo
from layerscope_engine.tensors.values import read_integer

from .questions import CURRENT, HANDLE_QUESTIONS, QUESTIONS, Question
from .result import SupportResult

MAX_REASON_LENGTH = 1024


def registered(backend: Backend | str) -> Backend | None:
    try:
        return backend_of(backend)
    except LayerscopeError:
        return None


class LayerSupportHandle:
    """Asks one backend. It has an IsXSupported method for each layer type, with Arm NN's parameters."""

    def __init__(self, backend: Backend | str, target: Target | str = DEFAULT_TARGET) -> None:
        self.backend = backend
        self.target = target_of(target)

    def IsBackendRegistered(self) -> bool:
        return registered(self.backend) is not None

    def IsLayerSupported(self, layer: Layer) -> SupportResult:
        try:
            backend = backend_of(self.backend)
        except LayerscopeError as error:
            return SupportResult(False, f"The backend is not registered. {error}")
        return SupportResult.of(support(layer, backend, self.target))

    def __repr__(self) -> str:
        return f"LayerSupportHandle({self.backend!r}, target={self.target.name!r})"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., SupportResult]: ...


def GetILayerSupportByBackendId(backend: Backend | str, *, target: Target | str = DEFAULT_TARGET) -> LayerSupportHandle:
    """Returns the handle that asks a backend. For an unknown one, its IsBackendRegistered() is false.

    Args:
        backend: A backend, or its name.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
    """
    return LayerSupportHandle(backend, target)


def _method(question: Question) -> Callable[..., SupportResult]:
    return question.function(
        question.signature("self"), lambda given: given["self"].IsLayerSupported(question.layer(given))
    )


for _question in HANDLE_QUESTIONS:
    setattr(LayerSupportHandle, _question.name, _method(_question))

_OPTIONS = (
    inspect.Parameter(
        "reasonIfUnsupportedMaxLength", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=MAX_REASON_LENGTH
    ),
    inspect.Parameter("target", inspect.Parameter.KEYWORD_ONLY, default=DEFAULT_TARGET),
)


def _free(question: Question, build: Callable[[dict[str, Any]], Layer] | None = None) -> Callable[..., SupportResult]:
    def answer(given: dict[str, Any]) -> SupportResult:
        length = read_integer(given["reasonIfUnsupportedMaxLength"])
        layer = (build or question.layer)(given)
        result = LayerSupportHandle(given["backend"], given["target"]).IsLayerSupported(layer)
        return replace(result, reason=result.reason[:length])

    return question.function(question.signature("backend", *_OPTIONS), answer)


def _detection(given: dict[str, Any]) -> Layer:
    """20.02 passes no anchors or outputs, so they are taken to fit the boxes."""
    boxes = given["input0"]
    anchors = boxes.replace(shape=boxes.shape[1:], constant=True) if isinstance(boxes, TensorInfo) else boxes
    tensors = {"box_encodings": boxes, "scores": given["input1"], "anchors": anchors}
    return DetectionPostProcess.exactly(tensors, given["descriptor"])


_with_outputs = _free(CURRENT[Splitter])
_without_outputs = _free(replace(CURRENT[Splitter], parameters=("input", "descriptor")))


def IsSplitterSupported(*arguments: Any, **named: Any) -> SupportResult:
    """Takes (backend, input, outputs, descriptor), or (backend, input, descriptor), which infers the outputs."""
    has_outputs = "outputs" in named or (len(arguments) > 2 and not isinstance(arguments[2], ViewsDescriptor))
    return (_with_outputs if has_outputs else _without_outputs)(*arguments, **named)


FREE_FUNCTIONS = {question.name: _free(question) for question in QUESTIONS} | {
    "IsSplitterSupported": IsSplitterSupported,
    "IsGatherSupported": _free(replace(CURRENT[Gather], parameters=("input0", "input1", "output"))),
    "IsDetectionPostProcessSupported": _free(
        replace(CURRENT[DetectionPostProcess], parameters=("input0", "input1", "descriptor")), _detection
    ),
}
