"""Runs a file in LiteRT's reference kernels, on seeded input."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from layerscope_engine.formats.tflite import to_bytes
from layerscope_engine.formats.tflite.records import STORAGE


def inputs_for(file):
    """Floats are within -2 to 2, or positive for an input named so; wide integers are small and positive."""
    random, graph, made = np.random.default_rng(0), file.subgraphs[0], []
    for tensor in (graph.tensors[index] for index in graph.inputs):
        dtype = np.dtype(STORAGE[tensor.type])
        if dtype.kind in "fc":
            values = random.uniform(0.25 if tensor.name == "positive" else -2, 2, tensor.shape)
        elif dtype.kind == "b":
            values = random.integers(0, 2, tensor.shape)
        elif dtype.itemsize > 2:
            values = random.integers(*((-9, 9) if tensor.name == "signed" else (1, 3)), tensor.shape)
        else:
            values = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, tensor.shape, endpoint=True)
        made.append(np.asarray(values, dtype))
    return made


def run_litert(file, inputs, kernels=None):
    """The reference kernel of LOCAL_RESPONSE_NORMALIZATION leaves out the last of its window, so the usual one runs."""
    usual = any(operator.type == "LOCAL_RESPONSE_NORMALIZATION" for operator in file.subgraphs[0].operators)
    if kernels is None:
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES if usual else OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=to_bytes(file), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    for detail, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], values)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def tolerance_for(name):
    """LiteRT quantises the activations of a hybrid operator as it runs, and resizes int16 with 10-bit weights."""
    return 0.03 if "hybrid" in name else 0.005 if "int16/RESIZE" in name else 1e-3


def agree(got, expected, tolerance=1e-3):
    """Whether flat outputs are the same but for rounding: two steps where they have 8 bits."""
    for ours, right in zip(got, expected, strict=True):
        ours, steps = np.array(ours, float).ravel(), right.dtype.kind in "iu" and right.dtype.itemsize == 1
        least = 2 if right.dtype == np.int16 else 0
        ours = ours.clip(0, 1) if right.dtype == bool else ours  # CpuAcc's true is 255.
        right = right.astype(float).ravel()
        limit = 2 if steps else max(tolerance * max(np.abs(right).max(initial=0), 1), least)
        if ours.shape != right.shape or not np.abs(ours - right).max(initial=0) <= limit:
            return False
    return True
