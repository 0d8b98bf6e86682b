import shutil
from dataclasses import replace

import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.tflite import lower, values_of
from layerscope_engine.graph import Source
from tests.helpers.fixes import graphs
from tests.oracle.subjects import reproducers

SAMPLE = ls.sample_path("fallback_and_refusal")
SAMPLES = [kind.sample(dtype) for kind in ls.LAYER_TYPES.values() for dtype in ("Float32", "QAsymmS8")]


def statuses(layer):
    return [ls.support(layer, backend).status for backend in ("CpuRef", "CpuAcc", "GpuAcc")]


def causes(plan, operator):
    return [problem.cause for problem in plan.problems if operator in problem.operators]


def test_each_type_comes_back_with_its_verdict(tmp_path):
    filed = set()
    for layer in SAMPLES:
        made = ls.reproducer(layer)
        saved, *others = made.save(tmp_path / "case")
        assert ls.load_layer(saved) == layer and bool(others) != bool(made.why_no_tflite)
        for path in others:
            (read,) = (p.layer for p in ls.plan(path, "CpuRef").layers if p.kind == layer.kind)
            assert statuses(read) == statuses(layer)
            filed.add(layer.kind)
    assert filed >= {
        "Convolution2d",
        "FullyConnected",
        "UnidirectionalSequenceLstm",
        "DetectionPostProcess",
        "Splitter",
    }


@pytest.mark.oracle
def test_the_real_arm_nn_judges_reproducers_like_their_originals():
    counts = reproducers.of_layers([layer.to_dict() for layer in SAMPLES]) + reproducers.of_model(
        ls.plan(SAMPLE, target="armv8.0")
    )
    assert set(counts) == {("json", True), ("tflite", True), ("operator", True)}


@pytest.mark.parametrize("operator", [1, 3])
def test_an_operator_keeps_its_problem_and_loses_its_weights_and_names(operator, tmp_path):
    model = ls.load(SAMPLE)
    files = ls.reproducer(model, operator).save(tmp_path / "case")
    assert causes(ls.plan(files[1]), 0) == causes(ls.plan(model), operator) != []
    shared, file = b"".join(path.read_bytes() for path in files), model.source.file
    for tensor in file.subgraphs[0].tensors:
        assert tensor.name.encode() not in shared
        assert "axes" in tensor.name or not tensor.buffer or tensor.buffer.read()[:16] not in shared
    assert file.description.encode() not in shared and b"fallback" not in shared


@pytest.mark.parametrize("name", graphs.LOCAL)
def test_parameters_and_decompression_come_along(name, tmp_path):
    before = ls.plan(graphs.model(graphs.LOCAL[name]))
    (path,) = ls.reproducer(before).save(tmp_path / "case.TFLITE")
    assert ls.plan(path).problems[0].cause == before.problems[0].cause


def test_sparse_weights_do_not_show_where_their_zeros_are(tmp_path):
    (path,) = ls.reproducer(graphs.model(graphs.sparse)).save(tmp_path / "case.tflite")
    assert values_of(ls.load(path).source.file.subgraphs[0].tensors[0]).all()


def test_options_that_hold_names_are_emptied():
    file = graphs.model(graphs.one("FlexThing", custom_options=b"my/secret/node")).source.file
    assert b"secret" not in ls.reproducer(lower(file)).tflite
    assert b"sum" not in ls.reproducer(graphs.model(graphs.running_sum), 1).tflite
    assert "other parts" in ls.reproducer(graphs.model(graphs.loop)).why_no_tflite


def test_without_an_operator_there_is_only_json(tmp_path):
    sample = ls.Convolution2d.sample()
    made = ls.reproducer(sample.replace(pad_left=2, output=None))
    with pytest.raises(ls.LayerscopeError, match="neither SAME nor VALID"):
        made.save(tmp_path / "case.tflite")
    assert [path.name for path in made.save(tmp_path / "case")] == ["case.json"]


def test_huge_constants_are_refused_before_they_are_made():
    weights = ls.TensorInfo((1 << 20, 1 << 20), constant=True)
    layer = ls.FullyConnected(ls.TensorInfo((1, 1 << 20)), weights, transpose_weight_matrix=True)
    assert "256 MiB" in ls.reproducer(layer).why_no_tflite


@pytest.mark.parametrize(
    ("subject", "operator", "cause"),
    [
        (SAMPLE, 99, "no layer of operator 99"),
        (SAMPLE, "first", "whole number"),
        (ls.sample_path("classifier_float"), None, "Say which"),
        (ls.Softmax.sample(), 0, "single layer"),
        (replace(ls.load(SAMPLE), source=Source()), -1, "from 0"),
    ],
)
def test_a_bad_choice_is_named(subject, operator, cause):
    with pytest.raises(ls.LayerscopeError, match=cause):
        ls.reproducer(subject, operator)


def test_the_command_writes_both_forms_but_never_over_the_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE, "model.tflite")
    assert main(["reproduce", "model.tflite", "--operator", "1"]) == 0
    assert ls.load_layer("reproducer.json").groups == 4 and "reproducer.tflite" in capsys.readouterr().out
    assert main(["reproduce", "model.tflite", "-o", "model"]) == 2
    assert (tmp_path / "model.tflite").read_bytes() == SAMPLE.read_bytes() and not (tmp_path / "model.json").exists()
