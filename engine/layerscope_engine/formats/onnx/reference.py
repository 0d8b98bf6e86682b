"""One operator as a model of its own, for the onnx package to infer shapes of, or to compute."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import FunctionProto, ModelProto, NodeProto, TypeProto, helper, numpy_helper

from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.graph.ops import Value
from layerscope_engine.tensors import BF16, UNKNOWN
from layerscope_engine.tensors.quantisation import Array

from .document import domain_of, subgraphs
from .weights import type_number

_LARGEST_PARAMETER = 64
_FAILURES = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError)


def schema_of(node: NodeProto, opsets: Mapping[str, int]) -> onnx.defs.OpSchema | None:
    domain = domain_of(node)
    try:
        return onnx.defs.get_schema(node.op_type, min(max(opsets.get(domain, 1), 0), 1 << 20), domain)
    except onnx.defs.SchemaError:
        return None


def type_of(value: Value) -> TypeProto:
    sizes = None if value.info.unranked else [None if size == UNKNOWN else size for size in value.shape]
    return helper.make_tensor_type_proto(type_number(value.dtype), sizes)


def _invalid(error: Exception) -> ShapeError:
    cause = str(error).strip().partition("\n")[0].rpartition("Error] ")[2]
    return ShapeError(f"It is not valid ONNX: {cause[:300].rstrip('.')}.")


def check(node: NodeProto, opsets: Mapping[str, int]) -> None:
    """Refuses inputs and attributes that the operator's schema does not allow."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, dict(opsets)
    try:
        if not subgraphs(node):
            onnx.checker.check_node(node, context)
    except _FAILURES as error:
        raise _invalid(error) from None


def conforms(node: NodeProto, opsets: Mapping[str, int]) -> bool:
    """Says whether a schema proves an operator's attributes and its number of inputs right."""
    if schema_of(node, opsets) is None or subgraphs(node):
        return False
    try:
        check(node, opsets)
    except ShapeError:
        return False
    return True


def is_valid(node: NodeProto, sources: Sequence[object], opsets: Mapping[str, int]) -> bool:
    """Says whether ONNX's own checks prove an operator right: its attributes, and its inputs' number and types.

    Args:
        node: The operator.
        sources: What each of its inputs holds: a Value, a list of them, or None.
        opsets: The version of each domain.
    """
    schema = schema_of(node, opsets)
    if schema is None or not conforms(node, opsets):
        return False
    if "" in node.input and schema.inputs[-1].option == onnx.defs.OpSchema.FormalParameterOption.Variadic:
        return False  # The checker lets one of a list of inputs be left out.
    given = {name: held for name, held in zip(node.input, sources, strict=True) if name}
    types = {name: type_of(held) for name, held in given.items() if isinstance(held, Value)}
    if len(types) < len(given):
        return False
    try:
        onnx.shape_inference.infer_node_outputs(schema, node, types)
    except _FAILURES:
        return False
    return True


def alone(node: NodeProto, sources: Mapping[str, Value], opsets: Mapping[str, int], around: ModelProto) -> ModelProto:
    """Returns a model of the one operator. Small constants keep their values, since shapes may follow from them."""
    small = {name: v for name, v in sources.items() if v.is_constant and v.size <= _LARGEST_PARAMETER}
    small = {name: value for name, value in small.items() if value.dtype is not BF16}  # numpy holds those as floats.
    graph = helper.make_graph(
        [node],
        node.op_type,
        [helper.make_value_info(name, type_of(value)) for name, value in sources.items()],
        [onnx.ValueInfoProto(name=name) for name in node.output if name],
        [numpy_helper.from_array(value.read(), name) for name, value in small.items()],
    )
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, functions=around.functions if subgraphs(node) else [])


def definition(node: NodeProto, inputs: Sequence[object], opsets: Mapping[str, int]) -> FunctionProto | None:
    """Returns the operator in terms of others, if ONNX defines it so for these inputs."""
    schema: Any = schema_of(node, opsets)
    if schema is None or not (schema.has_function or schema.has_context_dependent_function):
        return None
    check(node, opsets)
    types = [(type_of(x) if isinstance(x, Value) else TypeProto()).SerializeToString() for x in inputs]
    try:
        if versions := schema.context_dependent_function_opset_versions:
            text = schema.get_context_dependent_function_with_opset_version(
                min(versions), node.SerializeToString(), types
            )
        else:
            text = schema.get_function_with_opset_version(min(schema.function_opset_versions))
    except _FAILURES:
        return None
    function = FunctionProto.FromString(text)
    function.attribute_proto.extend(a.default_value for a in schema.attributes.values() if a.default_value.name)
    return function if function.node else None


def inferred_types(model: ModelProto, *, strict: bool) -> dict[str, TypeProto]:
    """Returns the types of a model's outputs. With `strict`, a contradiction is an error."""
    try:
        inferred = onnx.shape_inference.infer_shapes(model, strict_mode=strict)
    except _FAILURES as error:
        raise _invalid(error) from None
    return {value.name: value.type for value in inferred.graph.output}


@functools.lru_cache(maxsize=256)
def evaluator(serialised: bytes) -> Callable[[Sequence[Array]], list[Array]] | None:
    """Returns the model as a function in numpy, or None where the onnx package has no implementation of it."""
    from onnx.reference import ReferenceEvaluator

    model = ModelProto.FromString(serialised)
    names = [value.name for value in model.graph.input]
    try:
        session: Any = ReferenceEvaluator(model)
    except Exception:  # It raises many kinds for what it lacks.
        return None

    def compute(arrays: Sequence[Array]) -> list[Array]:
        try:
            with np.errstate(all="ignore"):
                return [np.array(made) for made in session.run(None, dict(zip(names, arrays, strict=True)))]
        except Exception as error:
            raise LayerscopeError(str(error).partition("\n")[0] or type(error).__name__) from error

    return compute
