"""The JSON form, the builder, and the errors of both."""

import contextlib
import copy
import json
import pickle
import random

import numpy as np
import pytest

import layerscope as ls
from tests.helpers.nnapi.nets import IMAGE, drawn, lstm_tensors, single, verdicts


def addition():
    tensor = {"type": "TENSOR_FLOAT32", "dimensions": [2], "scale": 0.0, "zero_point": 0}
    return {
        "operands": [
            tensor | {"lifetime": "SUBGRAPH_INPUT"},
            tensor | {"lifetime": "CONSTANT_COPY", "data": [1.5, 2.5]},
            {"type": "INT32", "dimensions": [], "lifetime": "CONSTANT_COPY", "data": [0]},
            tensor | {"lifetime": "SUBGRAPH_OUTPUT"},
        ],
        "operations": [{"type": "ADD", "inputs": [0, 1, 2], "outputs": [3]}],
        "inputs": [0],
        "outputs": [3],
    }


def changed(*path, **entries):
    document = part = addition()
    for key in path:
        part = part[key]
    part.update(entries)
    return document


ADD, SECOND = ("operations", 0), ("operands", 1)
AT_SECOND = "operation 0 (ADD), input 1, operand 1"


@pytest.mark.parametrize(
    ("document", "where", "why"),
    [
        (changed(*ADD, inputs=[0, 9, 2]), "operation 0 (ADD), input 1, operand 9", "no such operand"),
        (changed(*ADD, outputs=[-1]), "operation 0 (ADD), output 0, operand -1", "no such operand"),
        (changed(*ADD, inputs=[0, 1]), "operation 0 (ADD)", "takes 3 input operands, not 2"),
        (changed(*ADD, outputs=[3, 3]), "operation 0 (ADD)", "takes 1 output operand, not 2"),
        (changed(*ADD, inputs=[0, 1, 1]), "operation 0 (ADD), input 2, operand 1", "activation must be INT32"),
        (changed(*ADD, inputs=[2, 1, 2]), "operation 0 (ADD), input 0, operand 2", "not INT32"),
        (changed(*ADD, inputs=[0, 3, 2]), "operation 0 (ADD), input 1, operand 3", "only afterwards"),
        (changed(*ADD, outputs=[0]), "operation 0 (ADD), output 0, operand 0", "cannot be written"),
        (changed(*ADD, inputs=[0, "one", 2]), "operation 0 (ADD)", "whole number"),
        (changed(*ADD, type=7), "operation 0", "name of an operation"),
        (changed(*SECOND, data=[1.5]), AT_SECOND, "too little data"),
        (changed(*SECOND, data=[]), AT_SECOND, "too little data"),
        (changed(*SECOND, data=[1, 2, 3]), AT_SECOND, "too much data"),
        (changed(*SECOND, data=["a", "b"]), AT_SECOND, "list of numbers"),
        (changed(*SECOND, type="TENSOR_FLOAT16"), AT_SECOND, "must be TENSOR_FLOAT32"),
        (changed(*SECOND, type="TENSOR_FLOT32"), AT_SECOND, "Did you mean 'TENSOR_FLOAT32'"),
        (changed(*SECOND, type="TENSOR_INT32"), AT_SECOND, "holds 1.5"),
        (changed(*SECOND, type="TENSOR_QUANT8_ASYMM"), AT_SECOND, "needs a scale"),
        (changed(*SECOND, type="TENSOR_QUANT8_ASYMM", scale=1, zero_point=-1), AT_SECOND, "from 0 to 255"),
        (
            changed(*SECOND, type="TENSOR_QUANT8_SYMM_PER_CHANNEL", channel_quant={"scales": [1]}),
            AT_SECOND,
            "do not fit",
        ),
        (changed(*SECOND, lifetime="NO_VALUE"), AT_SECOND, "required"),
        (changed(*SECOND, lifetime="TEMPORARY_VARIABLE"), AT_SECOND, "No operation writes it"),
        (changed(*SECOND, dimensions=[1 << 20, 1 << 20]), AT_SECOND, "more than"),
        (changed("operands", 0, data=[1]), "operation 0 (ADD), input 0, operand 0", "too little data"),
        (changed(inputs=[4]), "the model's input 0, operand 4", "no such operand"),
        (changed(inputs=[]), "operand 0", "not among the model's inputs"),
        (changed(outputs=[1]), "the model's output 0, operand 1", "must be SUBGRAPH_OUTPUT"),
        (changed(operands=None), "the NNAPI model", "lacks 'operands'"),
        (changed(format="layerscope.nnapi", version=2), "", "Upgrade"),
    ],
)
def test_a_malformed_model_is_an_error_that_says_where(document, where, why):
    with pytest.raises(ls.LayerscopeError, match=why) as caught:
        ls.load(document)
    assert caught.value.field == where


def test_an_unknown_operation_is_unsupported_and_named_when_run():
    model = ls.load(changed(*ADD, type="VENDOR_MAGIC"))
    assert ls.nnapi.supported_operations(model) == [False]
    with pytest.raises(ls.LayerscopeError, match="VENDOR_MAGIC"):
        ls.run(model)


def test_names_as_people_type_them_and_lifetimes_left_out(tmp_path):
    document = changed(*ADD, type=" aneuralnetworks_add ")
    for operand in document["operands"]:
        operand["Type"] = operand.pop("type").lower()
        del operand["lifetime"]
    (tmp_path / "add.JSON").write_text(json.dumps(document), encoding="utf-8-sig")
    assert ls.run(tmp_path / "add.JSON", [[1, 2]])[0].tolist() == [2.5, 4.5]


def test_empty_data_omits_only_an_optional_input():
    assert ls.load(changed("operands", 0, data=[])).inputs == ("operand_0",)
    for index in (0, 1):
        assert verdicts(changed("operands", index, data=[], dimensions=[0])) == ["nnapi.unknown-input-shape"]
    document = ls.nnapi.to_dict(single("TRANSPOSE", (2, 3)))
    document["operands"][1]["lifetime"], document["inputs"] = "SUBGRAPH_INPUT", [0, 1]
    assert ls.run(document, [drawn(2, 3)])[0].shape == (3, 2)
    assert verdicts(document) == ["nnapi.not-constant"]


@pytest.mark.parametrize(("kind", "type"), [("DEPTHWISE_CONV_2D", "QUANT8_SYMM_PER_CHANNEL"), ("LSTM", "FLOAT16")])
def test_a_model_survives_saving_and_pickling(kind, type, tmp_path):
    model = ls.nnapi.sample(kind, type)
    ls.nnapi.save(model, tmp_path / "model.json")
    for again in (ls.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert ls.nnapi.to_dict(again) == ls.nnapi.to_dict(model)
        np.testing.assert_array_equal(ls.run(again)[-1], ls.run(model)[-1])


def test_a_spoiled_model_gets_an_answer_or_a_clear_error():
    rng, junk = random.Random(0), [None, 0, -1, 3, 2**31 - 1, 0.5, "x", [], [0], [1, 1], [[1], [1, 2]], {}, True]
    weights, bias = drawn(4, 1, 1, 2), drawn(4)
    models = [
        single("GROUPED_CONV_2D", IMAGE, weights, bias, groups=2),
        single("STRIDED_SLICE", (3, 2), [0, 0], [3, 2], [1, 1]),
        single("RESIZE_BILINEAR", IMAGE, 2.0, 2.0, nchw=True),
        single("LSTM", (2, 3), **lstm_tensors()),
    ]
    documents, answered = list(map(ls.nnapi.to_dict, models)), 0
    for _ in range(600):
        document = copy.deepcopy(rng.choice(documents))
        part = rng.choice([document, *document["operations"], *document["operands"]])
        part[rng.choice(list(part))] = rng.choice(junk)
        with contextlib.suppress(ls.LayerscopeError):
            answered += len(ls.nnapi.supported_operations(document))
    assert 50 < answered < 550


@pytest.mark.parametrize(
    ("kind", "inputs", "named", "why"),
    [
        ("CONV2DD", [], {}, "Did you mean 'CONV_2D'"),
        ("CONV_2D", [], {}, "needs its filter"),
        ("CONV_2D", [drawn(2, 1, 1, 4), drawn(2)], {"strid_x": 2}, "Did you mean 'stride_x'"),
        ("CONV_2D", [drawn(2, 1, 1, 4), drawn(2)], {"padding": "same", "pad_left": 1}, "none of its forms"),
        ("ADD", [drawn(5)], {}, "do not broadcast"),
        ("ADD", [drawn(4), "gelu"], {}, "Unknown activation"),
        ("ADD", [ls.nnapi.Builder().input(IMAGE)], {}, "that this builder made"),
        ("RELU", [], {"output": {"type": "FLOAT16"}}, "must be TENSOR_FLOAT32"),
        ("RELU", [], {"output": 3}, "operand's fields"),
    ],
)
def test_a_mistake_in_building_is_named_and_leaves_nothing_behind(kind, inputs, named, why):
    net = ls.nnapi.Builder()
    x = net.input(IMAGE)
    with pytest.raises(ls.LayerscopeError, match=f"operation 0 .*{why}"):
        net.operation(kind, x, *inputs, **named)
    assert net.operation("TANH", x).shape == IMAGE
    assert len(ls.nnapi.to_dict(net)["operands"]) == 2


def test_the_builder_gives_outputs_the_quantisation_that_nnapi_prescribes():
    net = ls.nnapi.Builder()
    x = net.operation("QUANTIZE", net.input((1, 8)), output={"type": "int8", "scale": 0.1, "zero_point": 3})
    model = net.finish(net.operation("RELU", x), net.operation("SOFTMAX", x), net.operation("TANH", x))
    described = [(model.tensors[name].scale, model.tensors[name].offset) for name in model.outputs]
    assert described == [(pytest.approx(0.1), 3), (1 / 256, -128), (1 / 128, 0)]
