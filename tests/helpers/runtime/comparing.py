"""Holds a compiled program to the plain kernels, a step at a time so that rounding cannot build up."""

import numpy as np
import torch

from layerscope_engine.runtime.execution import Prepared
from layerscope_engine.runtime.inputs import read_inputs
from layerscope_engine.runtime.kernels import bound_kernel
from layerscope_engine.runtime.kernels.storage import listed
from layerscope_engine.runtime.plain import fold_constants, to_tensor
from layerscope_engine.runtime.samples import Sampler
from layerscope_engine.runtime.timing.measuring import Measurement


def assert_close(got, expected, label="", tolerance=1e-4, steps=1):
    """Integers may be `steps` apart, and floats `tolerance` of the largest. What is not finite is left out."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), label
    finite = np.isfinite(expected)
    allowed = 0 if got.dtype == bool else steps
    if got.dtype.kind == "f":
        largest = float(np.abs(expected[finite]).max(initial=1))
        allowed = largest * max(tolerance, 1e-2 * (got.dtype == np.float16))
    np.testing.assert_allclose(got[finite].astype(float), expected[finite].astype(float), 0, allowed, err_msg=label)


def assert_agrees_with_plain_kernels(program, inputs=None, tolerance=1e-4):
    model = program.model
    arrays = read_inputs(model, inputs, fill_seed=0)
    values = fold_constants(model)[0] | {name: to_tensor(array.copy()) for name, array in arrays.items()}

    def check(index, name, got):
        step, expected = program.steps[index], dict(values)
        for node in sorted(step.nodes, key=model.nodes.index):
            results = listed(bound_kernel(node)(*[expected[source] for source in node.inputs]))
            expected.update(zip(node.outputs, results, strict=True))
        assert_close(got, expected[name], "\n".join(str(node.layer) for node in step.nodes), tolerance)
        values[name] = got.clone(memory_format=torch.contiguous_format)

    Measurement(program, list(map(to_tensor, arrays.values())), Sampler(model)).outputs(check)
    for name, got in zip(model.outputs, Prepared(program)(arrays), strict=True):
        assert_close(got, values[name], name, tolerance, steps=0)
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, values[name], "A run changed its input.")
