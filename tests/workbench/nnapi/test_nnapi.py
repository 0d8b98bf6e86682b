"""ls.nnapi's tables, and NNAPI models in the rest of the product."""

import numpy as np
import pandas as pd
import pytest

import layerscope as ls
from layerscope.cli import main


def network(**options):
    """A convolution, an operation that only CpuRef takes, and one that the converter refuses."""
    net = ls.nnapi.Builder("net", **options)
    x = net.operation("CONV_2D", net.input((1, 8, 8, 3)), np.ones((4, 3, 3, 3)), np.zeros(4), activation="relu")
    net.operation("L2_NORMALIZATION", net.operation("REVERSE", x, [1]), axis=1)
    return net.finish()


def test_the_table_says_who_takes_each_operation_or_whose_reason_it_is():
    table = ls.nnapi.operation_table(network())
    assert list(table.supported) == ls.nnapi.supported_operations(network()) == [True, True, False]
    assert list(table.layers) == ["Convolution2d, Activation", "ReverseV2", ""]
    assert list(table.backend[:2]) == ["CpuAcc", "CpuRef"]
    assert not table.reason[0] and table.reason[1].startswith("CpuAcc: ") and "axis" in table.reason[2]
    assert list(ls.nnapi.operation_table(network(), "CpuAcc").whose.fillna("")) == ["", "backend", "converter"]
    assert "armv8.2" in table.attrs["caption"]


@pytest.mark.parametrize(
    ("flag", "options", "expected"),
    [
        (False, {}, "Float32"),
        (True, {}, "Float16"),
        (False, {"relaxed": True}, "Float16"),
        (True, {"relaxed": False}, "Float32"),
        (True, {"target": "armv8.0"}, "Float32"),
    ],
)
def test_relaxed_computation_changes_the_precision_and_not_the_answer(flag, options, expected):
    table = ls.nnapi.operation_table(network(relaxed=flag), **options)
    assert table.computes_in[0] == expected and list(table.supported) == [True, True, False]
    assert any("--fp16-enabled" in note for note in ls.plan(network(relaxed=flag)).notes) == flag


def test_the_matrix_of_operations_and_operand_types():
    matrix = ls.nnapi.operation_matrix("CpuAcc", target="armv8.0")
    assert list(matrix.index) == list(ls.nnapi.OPERATIONS) and len(matrix) == 80
    assert list(matrix.loc["CONV_2D"]) == ["native", "via_fp32", "native", "native", "native", "", "", "", ""]
    assert matrix.at["CHANNEL_SHUFFLE", "FLOAT32"] == matrix.at["L2_NORMALIZATION", "QUANT8_ASYMM"] == "unsupported"
    assert "armv8.0" in ls.styled(matrix).to_html()
    flags = ls.nnapi.operation_matrix("CpuRef", hal="1.2", values="supported")
    assert flags.at["CHANNEL_SHUFFLE", "FLOAT32"] and not flags.QUANT8_ASYMM_SIGNED.any()
    assert flags.at["CONV_2D", "BOOL8"] is pd.NA


def test_check_reads_a_saved_model_by_each_route(tmp_path, capsys):
    file = tmp_path / "shuffle.json"
    ls.nnapi.save(ls.nnapi.sample("CHANNEL_SHUFFLE"), file)
    assert main(["check", str(file)]) == 1
    assert "has none for CHANNEL_SHUFFLE" in " ".join(capsys.readouterr().out.split())
    assert main(["check", str(file), "--route", "hal-1.3"]) == 0
    file.write_text(file.read_text().replace('"inputs": [0, 1, 2]', '"inputs": [0, 1, 7]'))
    assert main(["check", str(file)]) == 2


def test_the_support_matrix_shows_the_drivers_layers_and_its_reasons():
    matrix = ls.support_matrix(network(), values="reasons")
    assert list(matrix.index) == ["CONV_2D_0", "CONV_2D_0:RELU", "REVERSE_1", "L2_NORMALIZATION_2"]
    assert "optional axis" in matrix.CpuRef.iloc[-1]


def test_run_and_profile_cover_what_the_driver_refuses():
    model = network()
    np.testing.assert_allclose(ls.run(model, backend="CpuAcc")[0], ls.run(model)[0], atol=1e-5)
    table = ls.profile(model, ["CpuRef"]).table
    assert set(table.operator_type) == {"CONV_2D", "REVERSE", "L2_NORMALIZATION"} and table.median_ms.notna().all()


def test_other_models_and_unknown_versions_are_errors():
    with pytest.raises(ls.LayerscopeError, match="not an NNAPI model"):
        ls.nnapi.supported_operations(ls.Softmax.sample())
    with pytest.raises(ls.LayerscopeError, match="Unknown HAL version"):
        ls.nnapi.supported_operations(network(), hal="1.1")
