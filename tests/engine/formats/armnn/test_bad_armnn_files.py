"""Files that are no serialised network, or no longer the one that was loaded."""

import random
import struct
import tracemalloc

import numpy as np
import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.armnn.schema import SCHEMA
from layerscope_engine.formats.flatbuffer import encode
from tests.helpers.armnn.cases import CASES
from tests.helpers.armnn.making import Network, floats, info, inputs_for
from tests.oracle.subjects import deserializer


def addition(size=4):
    """Its layers are an Input, a Constant, the Addition and an Output."""
    net, tensor = Network(), info((size,))
    return net.output(net.add("Addition", [net.input(tensor), net.constant(floats(size))], tensor))


GOOD = addition(1000).to_bytes()


def spoiled(change):
    root = (net := addition()).root()
    change(net.bases, root)
    return encode(SCHEMA, root)


def reading(connection):
    return spoiled(lambda bases, root: bases[2]["input_slots"][0].update(connection=connection))


def with_tensor(position, tensor):
    return spoiled(lambda bases, root: bases[position]["output_slots"][0]["tensor_info"].update(tensor))


def with_count_of_layers(count):
    data = bytearray(GOOD)
    (root,) = struct.unpack_from("<I", data)
    field = root + struct.unpack_from("<H", data, root - struct.unpack_from("<i", data, root)[0] + 4)[0]
    struct.pack_into("<I", data, field + struct.unpack_from("<I", data, field)[0], count)
    return bytes(data)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (GOOD[:6], "not a file of Arm NN's serializer"),
        (GOOD[:100], "cut off"),
        (GOOD[: len(GOOD) // 2], "cut off"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "Git LFS pointer"),
        (b"\n\n<!DOCTYPE html>\n<html><body>model.armnn</body></html>", "web page"),
        (b"PK\x03\x04" + bytes(100), "not a file of Arm NN's serializer"),
        (with_count_of_layers(2**32 - 1), "beyond its"),
        (with_tensor(0, info((2**30,) * 4)), "impossible shape"),
        (with_tensor(0, info((1,) * 6)), "impossible shape"),
        (with_tensor(1, info((2**30,))), "needs 4,294,967,296 bytes, but has 16"),
        (with_tensor(0, {"data_type": "NEWER_40"}), "unknown data type"),
        (reading((99, 0)), "index 99"),
        (reading((0, 7)), "output 7"),
        (reading((2, 0)), "cycle"),
        (spoiled(lambda bases, root: bases[1].update(index=0)), "same index"),
        (spoiled(lambda bases, root: bases[2]["input_slots"].pop()), "lacks its input1"),
        (spoiled(lambda bases, root: root.update(input_ids=[5])), "list of inputs"),
        (
            spoiled(lambda bases, root: root["layers"][1]["layer"]["input"].update(data_type="NONE", data=None)),
            "BFloat16",
        ),
        (spoiled(lambda bases, root: root.update(layers=[])), "no layers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message_and_status_2(content, message, tmp_path, capsys):
    path = tmp_path / "model.armnn"
    if content is not None:
        path.write_bytes(content)
    assert main(["check", str(path)]) == 2
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert str(path) in line and message in line and not printed.out


def test_changed_bytes_give_a_report_or_a_clear_error_in_little_memory(tmp_path):
    rng, path, outcomes = random.Random(0), tmp_path / "model.armnn", set()
    files = [deserializer.save_file(row, path).read_bytes() for row in deserializer.recorded()]
    ls.plan(path)  # Imports are not counted.
    tracemalloc.start()
    try:
        for _ in range(300):
            data = bytearray(rng.choice(files))
            for _ in range(rng.choice([1, 1, 3])):
                data[rng.randrange(len(data))] = rng.choice([0, 1, 2, 127, 128, 255])
            path.write_bytes(data)
            try:
                outcomes.add(repr(ls.plan(path))[:7])
            except ls.LayerscopeError as error:
                outcomes.add(str(error).removeprefix(str(path))[:18])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert outcomes == {"Through", "Wrong v", " is cut off or cor", " is not a file of "}
    assert peak < 32 << 20


def test_exporting_over_a_loaded_model_keeps_its_plan_and_refuses_its_weights(tmp_path):
    (path := tmp_path / "model.armnn").write_bytes(GOOD)
    model = ls.load(path)
    path.write_bytes(GOOD[:100])
    assert ls.plan(model).accelerated
    with pytest.raises(ls.LayerscopeError, match="has changed since it was loaded"):
        ls.run(model, inputs_for(model), backend="CpuRef")


def test_the_content_decides_and_not_the_name(tmp_path):
    (path := tmp_path / "network.bin").write_bytes(GOOD)
    (output,) = ls.run(path, [np.zeros(1000, np.float32)], "CpuRef")
    np.testing.assert_array_equal(output, floats(1000))


def test_a_new_shape_is_refused_with_the_reason(tmp_path):
    path = CASES["reads/convolution"]().save(tmp_path)
    assert ls.load(path, {"image": (1, 4, 4, 2)}).inputs == ("image",)
    with pytest.raises(ls.LayerscopeError, match="cannot be resized"):
        ls.load(path, {"image": (1, 8, 8, 2)})
