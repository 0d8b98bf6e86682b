"""ls.run and ls.prepare: inputs, refusals and memory."""

import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch

import layerscope as ls
from layerscope_engine.graph import ModelBuilder
from layerscope_engine.runtime import memory
from layerscope_engine.runtime.execution import Prepared
from layerscope_engine.runtime.inputs import read_inputs
from layerscope_engine.support import Backend
from tests.helpers.runtime.nets import chain_of, with_fallback, with_unknown_operator

RELU = ls.Activation(ls.TensorInfo((2, 3)), function="ReLu")
RELU_INT8 = ls.Activation(ls.TensorInfo((2, 3), "QAsymmS8", 0.5, 1), function="ReLu")
X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    "given",
    [
        X, [X], (X,), {"input": X}, {" Input ": X}, [X.tolist()], X.astype(np.float64), X.astype(">f4"),
        np.asfortranarray(X), X[::-1].copy()[::-1], np.broadcast_to(X, X.shape), torch.tensor(X, requires_grad=True),
    ],
)  # fmt: skip
@pytest.mark.parametrize("backend", ["CpuRef", " cpuacc "])
def test_inputs_are_taken_as_people_give_them(given, backend):
    np.testing.assert_array_equal(ls.run(RELU, given, backend)[0], X.clip(0), strict=True)


def test_npy_files_are_read_and_let_go(tmp_path):
    np.save(file := tmp_path / "my input.npy", X)
    (result,) = ls.run(ls.Reshape(RELU.input, target_shape=(6,)), {"input": str(file)})
    np.save(file, 0 * X)
    assert result.tolist() == X.ravel().tolist()
    assert not ls.run(RELU, file)[0].any()


@pytest.mark.parametrize(
    ("layer", "given", "message"),
    [
        (RELU, X.T, "input 'input': It needs the shape 2×3, not 3×2"),
        (RELU, X.astype(np.uint8), r"input 'input': It needs float32 values \(Float32\), not uint8"),
        (RELU_INT8, X, r"needs int8 .* round\(x / 0.5\) \+ 1"),
        (RELU_INT8, X.astype(np.uint8), "needs int8 values"),
        (RELU_INT8, 100 * X.astype(int), "Some do not fit"),
        (RELU, [X, X], r"Expected 1 input\(s\) \(input\), not 2"),
        (RELU, {"imput": X}, "Did you mean 'input'"),
        (RELU, {}, r"No values were given for input \(2×3 Float32\)"),
        (RELU, [[[1], [1, 2]]], "not an array"),
        (RELU, [None], "Expected an array of numbers"),
        (RELU, "missing.npy", "does not exist"),
    ],
)
def test_a_wrong_input_is_named_with_what_it_needs(layer, given, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.run(layer, given)


def test_files_that_are_not_arrays_of_numbers_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    np.savez(tmp_path / "archive.npz", X)
    (tmp_path / "archive.npz").rename(tmp_path / "archive.npy")
    np.save(tmp_path / "cut.npy", X)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-4])
    np.save(tmp_path / "words.npy", X.astype(str))
    for file in tmp_path.iterdir():
        with pytest.raises(ls.LayerscopeError, match=r"input 'input': .*(not a \.npy file of numbers|needs float32)"):
            ls.run(RELU, file)


def test_random_inputs_follow_the_seed():
    first, again, other = (ls.run(RELU, seed=seed)[0].tolist() for seed in (1, 1, 2))
    assert first == again != other
    with pytest.raises(ls.LayerscopeError, match="seed"):
        ls.run(RELU, seed=-1)


def test_random_inputs_are_valid_for_the_layers_that_read_them():
    builder = ModelBuilder()
    indices = builder.reshape(builder.input("indices", ls.TensorInfo((200,), "Signed32")), (2, 100))
    rows = builder.add(ls.Gather, builder.input("table", ls.TensorInfo((3, 2))), indices)
    logs = builder.add(ls.ElementwiseUnary, builder.input("x", ls.TensorInfo((200,))), operation="Log")
    model = builder.finish([rows, logs])
    assert set(read_inputs(model, None, fill_seed=0)["indices"]) == {0, 1, 2}
    assert np.isfinite(ls.run(model)[1]).all()


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_an_index_out_of_range_is_named(backend):
    layer = ls.Gather(ls.TensorInfo((3,)), ls.TensorInfo((2,), "Signed32"))
    with pytest.raises(ls.LayerscopeError, match=r"Gather .* the index 7 is outside an axis of size 3"):
        ls.run(layer, [np.ones(3), [0, 7]], backend)


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_outputs_share_no_memory_with_inputs_weights_or_each_other(backend):
    builder = ModelBuilder()
    x, fixed = builder.input("x", RELU.input), builder.constant("c", RELU.input, X.copy())
    y = builder.add(ls.Activation, x, function="ReLu")
    prepared = ls.prepare(builder.finish([x, fixed, y, builder.reshape(x, (6,)), builder.reshape(y, (6,))]), backend)
    given = X.copy()
    for output, expected in zip(prepared([given]), [X, X, X.clip(0), X, X.clip(0)], strict=True):
        assert output.ravel().tolist() == expected.ravel().tolist()
        output[...] = 99
    assert given.tolist() == prepared([given])[1].tolist() == X.tolist()


def test_prepare_takes_a_copy_of_the_constants():
    layer, weights = ls.FullyConnected(RELU.input, ls.TensorInfo((3, 3), constant=True)), np.eye(3, dtype=np.float32)
    prepared = ls.prepare(layer, "CpuAcc", constants={"weights": weights})
    weights[:] = 0
    assert prepared([X])[0].tolist() == X.tolist()


def test_a_refused_layer_is_not_run_but_in_a_model_it_falls_back():
    model = with_fallback()
    (reason, *_) = ls.support(model.layers[1], "CpuAcc").reasons
    with pytest.raises(ls.LayerscopeError) as refusal:
        ls.run(model.layers[1], backend="CpuAcc")
    assert str(reason) in str(refusal.value)
    steps = ls.prepare(model, "CpuAcc").program.steps
    assert [step.engine for step in steps if step.nodes] == ["CpuAcc", "CpuRef", "CpuAcc"]


def test_an_operator_without_a_kernel_is_named():
    with pytest.raises(ls.LayerscopeError, match="no kernel for CUSTOM 'mystery'"):
        ls.run(with_unknown_operator())


def test_an_open_shape_must_be_fixed_first():
    model = ls.Model.of(ls.Activation(ls.TensorInfo((None, 3))))
    with pytest.raises(ls.LayerscopeError, match=r"input 'input': Its shape is not fixed .* shapes="):
        ls.run(model)


@pytest.mark.parametrize("call", [ls.run, ls.prepare, ls.profile])
def test_what_cannot_fit_is_refused_beforehand_with_its_size(call):
    layer = ls.Activation(ls.TensorInfo((1 << 14, 1 << 14, 4)))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ls.LayerscopeError, match=r"needs about 1\d.* is free"):
        patch.setattr(memory, "free_host_bytes", lambda: 1 << 30)
        call(layer)


def test_the_memory_estimate_does_not_grow_with_depth():
    assert memory.needed_bytes(chain_of(100)) == memory.needed_bytes(chain_of(10))


def test_values_are_freed_after_their_last_use():
    program, made, alive = ls.prepare(chain_of(10), "CpuAcc").program, [], []

    def watched(step):
        def function(*inputs):
            alive.append(sum(reference() is not None for reference in made))
            made.append(weakref.ref(result := step.function(*inputs)))
            return result

        return replace(step, function=function)

    Prepared(replace(program, steps=tuple(map(watched, program.steps))))([np.ones((4, 8))])
    assert alive == [0] + [1] * 9


def test_a_backends_engine_picks_the_compiler_whatever_its_name():
    class Mine(Backend):
        name, engine = "Mine", "cpu"

        def check(self, layer, target):
            return []

    steps = ls.prepare(ls.sample_path("fallback"), Mine()).program.steps
    assert {step.engine for step in steps} == {"Mine"}
    assert any(step.stored for step in steps) or any(len(step.nodes) > 1 for step in steps)
