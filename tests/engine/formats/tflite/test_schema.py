"""The committed table of the schema, and files that LiteRT's own builders make with its newest fields."""

import json

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as litert
from packaging.version import Version

import layerscope as ls
from layerscope_engine.formats.tflite import GraphBuilder, schema, to_bytes
from layerscope_engine.formats.tflite.reader import read_file
from layerscope_engine.formats.tflite.writer import write_file
from tools import tflite_schema


def test_the_table_is_in_step_with_litert():
    committed, installed = json.loads(schema.TABLE_FILE.read_text()), tflite_schema.facts()
    ours, theirs = (Version(facts["source"]["ai-edge-litert"]) for facts in (committed, installed))
    if theirs > ours:
        pytest.skip("LiteRT is newer than the table: run python -m tools.tflite_schema")
    if theirs == ours:
        assert schema.TABLE_FILE.read_text() == tflite_schema.as_text(installed)
    for name, members in installed["enumerations"].items():
        assert members.items() <= committed["enumerations"][name].items()
    for name, rows in installed["tables"].items():
        assert [row for row in rows if row not in committed["tables"][name]] == []


def dense_layer(path, change):
    """Writes a FULLY_CONNECTED after `change(model, weights)` has edited LiteRT's objects."""
    graph = GraphBuilder()
    sources = [graph.input("x", (1, 32)), graph.constant(np.ones((2, 32), np.float32)), None]
    model = litert.ModelT.InitFromPackedBuf(to_bytes(graph.finish(graph.add("FULLY_CONNECTED", sources, shape=(1, 2)))))
    change(model, model.subgraphs[0].tensors[1])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def two_bits(size):
    def change(model, weights):
        weights.type = litert.TensorType.INT2
        model.buffers[weights.buffer].data = np.arange(size, dtype=np.uint8)

    return change


def test_two_bit_weights_are_named_and_survive_writing(tmp_path):
    path = dense_layer(tmp_path / "model.tflite", two_bits(16))
    plan = ls.plan(path)
    assert not plan.loads and "int2" in str(plan.problems[0]).lower()
    write_file(read_file(path), tmp_path / "copy.tflite")
    weights = read_file(tmp_path / "copy.tflite").subgraphs[0].tensors[1]
    assert (weights.type, weights.buffer.read()) == ("INT2", bytes(range(16)))


def test_too_few_two_bit_weights_are_refused(tmp_path):
    with pytest.raises(ls.LayerscopeError, match="needs 16 bytes, but has 15"):
        read_file(dense_layer(tmp_path / "model.tflite", two_bits(15)))


def test_blockwise_quantisation_is_read_and_only_copied(tmp_path):
    def change(model, weights):
        tensors = model.subgraphs[0].tensors
        tensors.append(litert.TensorT(shape=[2, 1], type=litert.TensorType.FLOAT16, name="scales"))
        weights.type = litert.TensorType.INT4
        weights.quantization = litert.QuantizationParametersT(
            detailsType=litert.QuantizationDetails.BlockwiseQuantization,
            details=litert.BlockwiseQuantizationT(scales=len(tensors) - 1, zeroPoints=-1, blockSize=32),
        )

    file = read_file(path := dense_layer(tmp_path / "model.tflite", change))
    details = file.subgraphs[0].tensors[1].quantization.details
    assert (details["scales"], details["zero_points"], details["block_size"]) == (3, -1, 32)
    assert not ls.plan(path).loads
    with pytest.raises(ls.LayerscopeError, match="keeps scales in other tensors"):
        to_bytes(file)
    write_file(file, tmp_path / "copy.tflite", unchanged=True)
    assert (tmp_path / "copy.tflite").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(("listed", "message"), [(7, "external buffer, in 'weights.bin'"), (8, "does not list")])
def test_an_external_buffer_is_refused(listed, message, tmp_path):
    def change(model, weights):
        weights.buffer, weights.externalBuffer = 0, 7
        model.externalBuffers = [litert.ExternalBufferT(id=listed, length=256)]
        model.externalBufferGroups = [litert.ExternalBufferGroupT(name="weights.bin")]

    with pytest.raises(ls.LayerscopeError, match=message):
        ls.load(dense_layer(tmp_path / "model.tflite", change))
