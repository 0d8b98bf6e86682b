"""Arm NN's IsXSupported signatures, derived from the catalogue, and how each maps to a layer."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.layers import (
    LAYER_TYPES,
    Comparison,
    Concat,
    DepthwiseConvolution2d,
    ElementwiseUnary,
    FullyConnected,
    Layer,
    NullDescriptor,
    Resize,
)
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.layers.recurrent import Gated
from layerscope_engine.layers.weighted import Weighted


class LstmInputParamsInfo(SimpleNamespace):
    """An LSTM's weights and biases, by name: `input_to_forget_weights` or `m_InputToForgetWeights`."""


@dataclass(frozen=True)
class Question:
    name: str
    kind: type[Layer]
    parameters: tuple[str, ...]
    fixed: Mapping[str, str] = field(default_factory=dict)
    """Descriptor fields that the name implies, such as IsAbsSupported's operation."""
    replacement: str = ""
    """For a deprecated name, the one to use instead."""

    def signature(self, first: str, *last: inspect.Parameter) -> inspect.Signature:
        """A trailing `biases`, and Gather's descriptor, which 20.02 lacks, may be left out."""
        optional = "descriptor" if self.name == "IsGatherSupported" else "biases"
        empty, either = inspect.Parameter.empty, inspect.Parameter.POSITIONAL_OR_KEYWORD
        named = [
            inspect.Parameter(name, either, default=None if name == optional == self.parameters[-1] else empty)
            for name in (first, *self.parameters)
        ]
        return inspect.Signature([*named, *last])

    def layer(self, arguments: Mapping[str, Any]) -> Layer:
        """The layer that these arguments ask about."""
        tensors = {name: arguments[name] for name in self.parameters if name not in ("descriptor", "paramsInfo")}
        if "paramsInfo" in self.parameters:
            given = arguments["paramsInfo"]
            if not isinstance(given, Mapping | SimpleNamespace):
                raise LayerscopeError(f"Expected an LstmInputParamsInfo, not {brief(given)}.", "paramsInfo")
            entries = given if isinstance(given, Mapping) else vars(given)
            tensors |= {name.removeprefix("m_"): tensor for name, tensor in entries.items()}
        layer = self.kind.exactly(tensors, self.fixed or arguments.get("descriptor"))
        if self.fixed and isinstance(layer, Resize) and layer.output.rank == 4:  # ResizeBilinear knew only NCHW.
            return layer.replace(target_height=layer.output.shape[2], target_width=layer.output.shape[3])
        return layer

    def arguments(self, layer: Layer) -> list[Any]:
        """The arguments that ask about this layer."""
        held = {_camel(name): getattr(layer, name) for name in (*layer.slots, "descriptor")}
        members = {name: getattr(layer, name) for name, slot in layer.slots.items() if slot.role == "member"}
        held["paramsInfo"] = LstmInputParamsInfo(**members)
        return [held[name] for name in self.parameters]

    def covers(self, layer: Layer) -> bool:
        if self.name == "IsLogicalUnarySupported":
            return isinstance(layer, ElementwiseUnary) and layer.descriptor.operation == "LogicalNot"
        if self.name == "IsDilatedDepthwiseConvolutionSupported":
            return isinstance(layer, DepthwiseConvolution2d) and layer.descriptor.dilations != (1, 1)
        return type(layer) is self.kind and all(getattr(layer.descriptor, k) == v for k, v in self.fixed.items())

    def function(self, signature: inspect.Signature, answer: Callable[[dict[str, Any]], Any]) -> Callable[..., Any]:
        """A function of this name and signature that passes its arguments, by name, to `answer`."""

        def ask(*arguments: Any, **named: Any) -> Any:
            try:
                bound = signature.bind(*arguments, **named)
            except TypeError as error:
                raise TypeError(f"{self.name}({', '.join(signature.parameters)}): {error}") from None
            bound.apply_defaults()
            if self.replacement:
                message = f"{self.name} is deprecated: use {self.replacement} instead."
                warnings.warn(message, DeprecationWarning, stacklevel=2)
            return answer(bound.arguments)

        ask.__name__ = ask.__qualname__ = self.name
        advice = f" Use {self.replacement}." if self.replacement else ""
        ask.__doc__ = f"Asks about a {self.kind.kind} layer.{advice}"
        ask.__signature__ = signature  # type: ignore[attr-defined]
        return ask


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


def _question(kind: type[Layer]) -> Question:
    recurrent = issubclass(kind, Gated)
    parameters = [_camel(name) for name, slot in kind.slots.items() if not (recurrent and slot.role == "member")]
    if kind.descriptor_type is not NullDescriptor:
        convolution = issubclass(kind, Weighted) and kind is not FullyConnected
        parameters.insert(2 if convolution else len(parameters), "descriptor")
    if recurrent:
        parameters.append("paramsInfo")
    name = "DepthwiseConvolution" if kind is DepthwiseConvolution2d else kind.kind
    return Question(f"Is{name}Supported", kind, tuple(parameters))


CURRENT = {kind: _question(kind) for kind in LAYER_TYPES.values()}
"""The question for each layer type."""


def _deprecated(name: str, kind: type[Layer], **fixed: str) -> Question:
    current = CURRENT[kind]
    parameters = current.parameters[:-1] if fixed else current.parameters
    return Question(f"Is{name}Supported", kind, parameters, fixed, current.name)


NARROWER = (
    replace(CURRENT[DepthwiseConvolution2d], name="IsDilatedDepthwiseConvolutionSupported"),
    replace(CURRENT[ElementwiseUnary], name="IsLogicalUnarySupported"),
    _deprecated("Abs", ElementwiseUnary, operation="Abs"),
    _deprecated("Rsqrt", ElementwiseUnary, operation="Rsqrt"),
    _deprecated("Equal", Comparison, operation="Equal"),
    _deprecated("Greater", Comparison, operation="Greater"),
    _deprecated("ResizeBilinear", Resize, method="Bilinear"),
    _deprecated("Merger", Concat),
)
"""Other names, each for some or all layers of a type."""

QUESTIONS = (*CURRENT.values(), *NARROWER)

HANDLE_QUESTIONS = tuple(
    replace(question, replacement="IsElementwiseBinarySupported") if question.kind in OLDER_BINARY else question
    for question in QUESTIONS
)
