"""Sweeps of one dimension across several of a model's inputs."""

import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.tflite import GraphBuilder, write_file
from tests.helpers.onnx.graphs import Net

QUIET = {"backends": "CpuAcc", "progress": False}


@pytest.fixture
def named(tmp_path):
    """An ONNX model whose two inputs have the open dimension `sequence`, on different axes."""
    net = Net()
    first, second = net.given(net.random(1, 4, 6), ["n", "sequence", 6]), net.given(net.random(6, 4), [6, "sequence"])
    return net.save(net.MatMul(first, second), tmp_path)


@pytest.fixture
def plain(tmp_path):
    graph = GraphBuilder()
    write_file(
        graph.finish(graph.add("ADD", [graph.input("ids", (1, 4)), graph.input("mask", (1, 4))])), tmp_path / "m"
    )
    return tmp_path / "m"


def test_an_open_dimension_is_swept_by_its_name(named):
    assert ls.sweep_variables(named) == ["n", "sequence"]
    table = ls.sweep(named, sequence=iter([2, 8]), n=1, route="backends", **QUIET)
    assert table.shapes.tolist() == ["1×2×6; 6×2", "1×8×6; 6×8"] and table.macs.tolist() == [24, 384]
    with pytest.raises(ls.LayerscopeError, match="not fixed"):
        ls.sweep(named, sequence=[2], **QUIET)


def test_the_length_and_a_dimension_of_the_user_s(plain, capsys):
    assert ls.sweep(plain, length="8,16", **QUIET).shapes.tolist() == ["1×8; 1×8", "1×16; 1×16"]
    assert main(["sweep", str(plain), "--dimension", "tokens=ids[1], mask[-1]", "--vary", "tokens=9"]) == 0
    assert "1×9; 1×9" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("places", "message"),
    [("idz[1]", "Did you mean 'ids'"), ("ids[2]", "no axis 2"), ("ids", "such as ids"), ([], "such")],
)
def test_a_bad_dimension_is_refused(plain, places, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.sweep(plain, tokens=[8], dimensions={"tokens": places}, **QUIET)
