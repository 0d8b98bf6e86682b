"""ILayerSupport: the base of a backend of the user's own."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError, brief, words
from layerscope_engine.layers import (
    Convolution2d,
    DepthwiseConvolution2d,
    ElementwiseBinary,
    FullyConnected,
    Gather,
    Layer,
)
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Backend, Effect, Finding, Rule, Target

from .questions import CURRENT, NARROWER, QUESTIONS, Question
from .result import SupportResult

REFUSED = Rule(
    "custom.layer.refused", "{backend} must accept the layer.", "{reason}", "ILayerSupport.hpp", subject="layer"
)
RAISED = Rule(
    "custom.layer.check-raised",
    must="The support check of {backend} must give an answer.",
    got="It raised {error}.",
    source="ILayerSupport.hpp",
    effect=Effect.CRASHES,
    subject="layer",
)
NON_CONSTANT = Rule(
    "custom.weights.not-constant",
    must="Weights and biases must be constant for a backend without the NonConstWeights capability.",
    got="{backend} lacks it, and this is not marked constant: {subject}.",
    source="BackendHelper.cpp",
)

_METHODS = words("method", ["IsLayerSupported", *(question.name for question in QUESTIONS)])
_OLDER = [
    replace(CURRENT[kind], kind=ElementwiseBinary, fixed={"operation": operation})
    for kind, operation in OLDER_BINARY.items()
]
"""A backend written for 20.02 has IsAdditionSupported, and today's parsers make ElementwiseBinary."""


class ILayerSupport(Backend):
    """Subclass this, set `name`, override the IsXSupported methods of the layers that you take, and register it.

    A method returns True, False or a `SupportResult` with a reason. Those that you leave alone refuse.
    `capabilities`, `cache_files` and `kernels` are optional class attributes.
    """

    def __init_subclass__(cls) -> None:
        """A misspelt method would never be called, and its layers would be refused in silence."""
        for name in vars(cls):
            if name.startswith("Is") and name.endswith("Supported") and name != (meant := _METHODS[name]):
                raise LayerscopeError(f"Unknown method {name!r}. Did you mean {meant!r}?")

    def IsLayerSupported(self, layer: Layer) -> SupportResult | bool:
        """Calls the method for the layer's type. Override this instead to judge whole `Layer` objects."""
        narrower = (q for q in (*NARROWER, *_OLDER) if q.covers(layer) and self._overrides(q.name))
        question = next(narrower, CURRENT[type(layer)])
        method, arguments = getattr(self, question.name), question.arguments(layer)
        if isinstance(layer, Gather) and len(inspect.signature(method).parameters) == len(arguments) - 1:
            arguments.pop()  # Written for 20.02, whose Gather has no descriptor.
        answer: SupportResult | bool = method(*arguments)
        return answer

    def _overrides(self, name: str) -> bool:
        return getattr(type(self), name) is not getattr(ILayerSupport, name)

    def check(self, layer: Layer, target: Target) -> Sequence[Finding]:
        if not self.capabilities_on(target).get("NonConstWeights") and (varying := _non_constant(layer)):
            return [NON_CONSTANT(subject, backend=self.name) for subject in varying]
        try:
            answer: object = self.IsLayerSupported(layer)
            if isinstance(answer, str | tuple):  # These would be true whatever they say.
                raise TypeError(f"return a bool or a SupportResult, not {brief(answer)}")
            if answer:
                return []
        except Exception as error:  # The user's check is the thing under test: its failure is a verdict.
            return [RAISED(backend=self.name, error=f"{type(error).__name__}: {error}")]
        return [REFUSED(backend=self.name, reason=getattr(answer, "reason", "") or "It refuses, and gives no reason.")]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., SupportResult | bool]: ...


def _non_constant(layer: Layer) -> list[str]:
    if not isinstance(layer, Convolution2d | DepthwiseConvolution2d | FullyConnected):
        return []
    constant = {
        "descriptor.constant_weights": not isinstance(layer, FullyConnected) or layer.descriptor.constant_weights,
        "weights": layer.weights.constant,
        "biases": not layer.descriptor.bias_enabled or (layer.biases is not None and layer.biases.constant),
    }
    return [name for name, holds in constant.items() if not holds]


def _default(question: Question) -> Callable[..., Any]:
    current = CURRENT[question.kind]

    def answer(given: dict[str, Any]) -> Any:
        if question is current:
            return SupportResult(False, f"It does not implement {question.name}.")
        return getattr(given["self"], current.name)(*current.arguments(question.layer(given)))

    return question.function(question.signature("self"), answer)


for _question in QUESTIONS:
    setattr(ILayerSupport, _question.name, _default(_question))
