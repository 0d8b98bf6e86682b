"""Compares what a fix computes with its original: a layer's on the engine, and a model's in LiteRT."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import layerscope as ls
from layerscope_engine.formats.tflite import to_bytes
from layerscope_engine.runtime.samples import Sampler
from layerscope_engine.tensors.quantisation import recoded
from layerscope_engine.transforms.fixes.deviation import STORED_VALUES


def real(values, info):
    return np.asarray(recoded(np.asarray(values), info, ls.TensorInfo(info.shape)), float)


def excess(got, expected, error):
    """By how much real values exceed the stated error. Not above 0 where they keep it."""
    finite = np.isfinite(expected)
    allowed = error.absolute * (1 + 1e-4) + max(error.relative, 1e-6) * np.abs(expected[finite]).max(initial=0)
    return np.abs(got.reshape(expected.shape) - expected)[finite].max(initial=0) - allowed


def layer_excess(layer, fix, seed=0):
    """As `excess`, for the worst output of a layer's fix on drawn values."""
    alone = ls.load(layer)
    data = {name: Sampler(alone, seed)(name) for name in alone.inputs}
    weights = {name: data[name] for name in alone.inputs[1:]}
    model = fix.model(weights)
    got = ls.run(model, [data[name] for name in model.inputs])
    if STORED_VALUES.caveats[0] in fix.error.caveats:
        return excess(got[0].astype(float), ls.run(alone, data)[0].astype(float), fix.error)
    outputs = zip(got, model.outputs, ls.run(alone, data), layer.results, strict=True)
    return max(
        excess(real(ours, model.tensors[name]), real(right, info), fix.error) for ours, name, right, info in outputs
    )


def drawn_inputs(model, seed=0):
    return [Sampler(model, seed)(name) for name in model.inputs]


def in_litert(model, runs):
    """The outputs of each run. State that a fix made into inputs starts at zero, and is fed back."""
    content = to_bytes(model.source.file)
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    state, results = first_state(model, len(runs[0])), []
    for inputs in runs:
        for detail, values in zip(interpreter.get_input_details(), [*inputs, *state], strict=True):
            interpreter.set_tensor(detail["index"], values)
        interpreter.invoke()
        outputs = [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]
        results.append(outputs[: len(outputs) - len(state)])
        state = outputs[len(outputs) - len(state) :]
    return results


def first_state(model, inputs):
    infos = [model.tensors[name] for name in model.inputs[inputs:]]
    return [np.full(info.shape, info.offset, info.dtype.storage) for info in infos]


def distance(got, expected):
    """The worst difference among some outputs, as a share of that output's largest value."""
    pairs = ((np.array(a, float).ravel(), np.array(b, float).ravel()) for a, b in zip(got, expected, strict=False))
    return max(np.abs(a - b).max(initial=0) / max(np.abs(b).max(initial=0), 1e-9) for a, b in pairs)
