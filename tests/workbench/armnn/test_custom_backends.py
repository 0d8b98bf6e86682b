import os
import subprocess
import sys

import numpy as np
import pytest

import layerscope as ls
from layerscope import armnn


class Npu(armnn.ILayerSupport):
    name = "Npu"
    kernels = {ls.Floor: lambda layer, x: x.floor() + 100}

    def IsConvolution2dSupported(self, input, output, descriptor, weights, biases):
        return armnn.SupportResult(input.dtype.is_quantised, "It takes only quantised tensors.")

    def IsFloorSupported(self, input, output):
        return True

    def IsRsqrtSupported(self, input, output):
        return True

    def IsGatherSupported(self, input0, input1, output):
        return True

    def IsPadSupported(self, input, output, descriptor):
        return descriptor.padding

    def IsTileSupported(self, input, output, descriptor):
        return False, "No."


@pytest.fixture
def npu():
    ls.register_backend(Npu)
    yield
    ls.unregister_backend("Npu")


def test_the_default_refuses_everything():
    class Idle(armnn.ILayerSupport):
        name = "Idle"

    assert set(ls.type_matrix(Idle()).to_numpy().flat) == {"unsupported"}


def test_a_registered_backend_joins_the_matrix_with_its_reasons(npu):
    layers = [ls.Convolution2d.sample("QAsymmS8"), ls.Convolution2d.sample(), ls.Softmax.sample(), ls.Gather.sample()]
    assert list(ls.support_matrix(layers)["Npu"]) == ["native", "unsupported", "unsupported", "native"]
    reasons = ls.support_matrix(layers, values="reasons")["Npu"]
    assert "only quantised" in reasons.iloc[1]
    assert "IsSoftmaxSupported" in reasons.iloc[2]


def test_a_registered_backend_takes_its_layers_in_a_plan(npu):
    table = ls.plan(ls.load(ls.sample_path("classifier_int8")), ["Npu", "CpuRef"]).table
    assert set(table[table.layer == "Convolution2d"].backend) == {"Npu"}
    assert set(table[table.layer == "Softmax"].backend) == {"CpuRef"}


def test_its_own_kernel_runs(npu):
    (result,) = ls.run(ls.Floor(ls.TensorInfo([2])), {"input": np.float32([0.5, 1.5])}, backend="Npu")
    assert result.tolist() == [100, 101]


def test_an_older_name_answers_for_its_operation_only(npu):
    sample = ls.ElementwiseUnary.sample()
    assert ls.support(sample.replace(operation="Rsqrt"), "Npu").runs
    assert not ls.support(sample, "Npu").runs


def test_non_constant_weights_need_the_capability(npu):
    layer = ls.Convolution2d.sample("QAsymmS8")
    arguments = layer.input, layer.output, layer.descriptor, layer.weights.replace(constant=False), layer.biases
    assert "NonConstWeights" in armnn.GetILayerSupportByBackendId("Npu").IsConvolution2dSupported(*arguments).reason

    class Flexible(Npu):
        capabilities = {"NonConstWeights": True}

    ls.register_backend(Flexible)
    assert armnn.GetILayerSupportByBackendId("Npu").IsConvolution2dSupported(*arguments)


@pytest.mark.parametrize(("kind", "error"), [(ls.Pad, "AttributeError"), (ls.Tile, "return a bool")])
def test_a_faulty_check_is_a_crash_with_its_error(npu, kind, error):
    verdict = ls.support(kind.sample(), "Npu")
    assert verdict.status == "crashes"
    assert error in verdict.reasons[0].got


def test_a_built_in_name_is_kept():
    with pytest.raises(ls.LayerscopeError, match="built-in"):
        ls.register_backend(type("Impostor", (armnn.ILayerSupport,), {"name": "cpuacc"}))


def test_entry_points_register_and_a_broken_one_only_warns(tmp_path):
    (tmp_path / "dsp.py").write_text(
        "from layerscope.armnn import ILayerSupport\nclass Dsp(ILayerSupport): name = 'Dsp'"
    )
    info = tmp_path / "dsp-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: dsp\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[layerscope.backends]\ndsp = dsp:Dsp\nbroken = dsp:Missing\n")
    done = subprocess.run(
        [sys.executable, "-c", "import layerscope as ls; print(*ls.backend_names())"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True, check=True,
    )  # fmt: skip
    assert done.stdout.split() == ["CpuRef", "CpuAcc", "GpuAcc", "Dsp"]
    assert "'broken'" in done.stderr


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"IsConv2dSupported": bool}, "Did you mean 'IsConvolution2dSupported'"),
        ({"IsSoftMaxSupported": bool}, "Did you mean 'IsSoftmaxSupported'"),
        ({"kernels": {"Flor": bool}}, "Did you mean 'Floor'"),
        ({"capabilities": ["NonConstWeights"]}, "Dsp.capabilities: Expected a dictionary"),
        ({"name": "Dsp, Npu"}, "comma"),
        ({"name": None}, "needs a name"),
    ],
)
def test_a_slip_in_the_class_is_named_before_it_registers(attributes, words):
    with pytest.raises(ls.LayerscopeError, match=words):
        ls.register_backend(type("Dsp", (armnn.ILayerSupport,), {"name": "Dsp"} | attributes))
    assert "Dsp" not in ls.backend_names()


def test_a_backend_written_for_20_02_is_asked_about_todays_layers():
    class Old(armnn.ILayerSupport):
        name = "Old"

        def IsAdditionSupported(self, input0, input1, output):
            return True

        def IsPooling2dSupported(self, input, output, descriptor):
            return descriptor.m_StrideX == 2

    add, pooling = ls.ElementwiseBinary.sample(), ls.Pooling2d.sample()
    layers = [add, add.replace(operation="Mul"), pooling, pooling.replace(m_StrideX=1)]
    assert ls.support_matrix(layers, Old(), values="runs").Old.tolist() == [True, False, True, False]
