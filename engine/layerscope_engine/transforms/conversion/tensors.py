"""Gives a model's tensors the forms that TfLite and Arm NN's parser expect."""

from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.graph import Model
from layerscope_engine.graph.edits import retyped, without_unused_values
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.tensors import F16, F32, QS8, QU8, TensorInfo

from ..retyping import retyped_inside


def with_true_constants(model: Model) -> Model:
    """Marks as constant just the values that the model holds. A single layer's weights are inputs like any other."""
    flagged = retyped(model, lambda name, info: info.replace(constant=name in model.constants))
    return replace(flagged, constants=model.constants)


def in_float32(model: Model) -> Model:
    """Computes a Float16 model in Float32: LiteRT has hardly a kernel for Float16, and Arm NN can reduce it again."""
    wide = retyped_inside(
        model,
        lambda info: info.replace(dtype=F32) if info.dtype is F16 else info,
        lambda source, result: layers.Cast(input=source, output=result),
    )
    return model if wide is model else _without_idle_dequantisations(wide)


def _without_idle_dequantisations(model: Model) -> Model:
    """A Dequantize that read Float16 has nothing left to do, and TfLite has none from Float32."""
    nodes, constants = [], dict(model.constants)
    for node in model.nodes:
        layer = node.layer
        if not (isinstance(layer, layers.Dequantize) and layer.input.dtype is F32):
            nodes.append(node)
        elif node.inputs[0] in constants and node.outputs[0] not in model.outputs:
            constants[node.outputs[0]] = constants[node.inputs[0]]
        else:
            nodes.append(replace(node, layer=layers.Reshape(input=layer.input, output=layer.output)))
    return with_true_constants(without_unused_values(replace(model, nodes=tuple(nodes), constants=constants)))


def with_one_signedness(model: Model) -> Model:
    """Stores uint8 values as int8 where the weights are int8, since TfLite has no operator that mixes the two."""
    weighted = [layer for layer in model.layers if isinstance(layer, Weighted)]
    if not any(layer.input.dtype is QU8 and layer.weights.dtype.storage == "int8" for layer in weighted):
        return model
    plain = {
        info.replace(constant=False)
        for layer in model.layers
        if type(layer) is layers.Cast
        for info in layer.tensors.values()
    }

    def signed(info: TensorInfo) -> TensorInfo:
        is_real = info.dtype is QU8 and not info.scales and info.replace(constant=False) not in plain
        return info.replace(dtype=QS8, offset=info.offset - 128) if is_real else info

    return retyped_inside(model, signed, lambda source, result: layers.Quantize(input=source, output=result))
