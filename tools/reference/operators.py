"""The pages on operators: which of each format's are read, and by what, from the tables of handlers."""

from collections import defaultdict

import layerscope as ls
from layerscope_engine.armnn.routes.nnapi.policies import POLICIES
from layerscope_engine.armnn.routes.onnx.parser_operators import READERS
from layerscope_engine.armnn.routes.tflite.operators import OPERATORS, UNREAD
from layerscope_engine.formats.nnapi import sample_types
from layerscope_engine.formats.onnx.operators import HANDLERS as ONNX_HANDLERS
from layerscope_engine.formats.tflite import importer, lowering
from layerscope_engine.formats.torch.operators import HANDLERS as TORCH_HANDLERS

from .markdown import table


def _listed(names):
    return ", ".join(f"`{name}`" for name in sorted(names, key=str.casefold))


def _yes_or_no(is_so):
    return "yes" if is_so else "no"


def tflite():
    rows = []
    for kind in sorted({*OPERATORS, *lowering.shared, *importer.own}, key=str.casefold):
        reading = OPERATORS.get(kind, UNREAD)
        rows.append([kind, _yes_or_no(reading.parser), _yes_or_no(reading.delegate)])
    return [
        "# TfLite operators",
        f"layerscope reads these {len(rows)} operators. The columns say whether Arm NN's two front ends take them, "
        "subject to [their rules](model-rules.md). [TfLite models](../tflite.md) compares the two.",
        table(["Operator", "Parser", "Delegate"], rows),
    ]


def onnx():
    by_domain = defaultdict(list)
    for domain, kind in ONNX_HANDLERS:
        by_domain[domain].append(kind)
    standard = by_domain.pop("")
    rows = [["Arm NN's parser, and layerscope", _listed(READERS)]]
    rows.append(["layerscope only", _listed(set(standard) - set(READERS))])
    rows += [[f"layerscope only, in the domain `{name}`", _listed(kinds)] for name, kinds in sorted(by_domain.items())]
    return [
        "# ONNX operators",
        "These operators have handlers of their own. [ONNX models](../onnx.md#operators) says which forms they take, "
        "and what becomes of any other operator. The parser has [further rules](model-rules.md#the-onnx-parser).",
        table(["Read by", "Operators"], rows),
    ]


def torch():
    by_library = defaultdict(list)
    for name in TORCH_HANDLERS:
        library, _, operator = name.rpartition(".")
        by_library[library or "aten"].append(operator)
    return [
        "# PyTorch operators",
        "These operators of an exported program have handlers of their own. [PyTorch modules](../torch.md#operators) "
        "says which forms they take, and what becomes of any other operator.",
        table(["Library", "Operators"], [[f"`{name}`", _listed(names)] for name, names in sorted(by_library.items())]),
    ]


def _first_answer(kind, type, policy):
    return ls.nnapi.answers(ls.nnapi.sample(kind, type), "CpuRef", hal=policy.hal)[0]


def _nnapi_row(kind):
    cells, layers = [], ()
    for policy in POLICIES:
        if kind not in policy.kinds:
            cells.append("no")
            continue
        answers = {type: _first_answer(kind, type, policy) for type in sample_types(kind)}
        too_new = [
            type for type, answer in answers.items() if answer.reason and answer.reason.id == "nnapi.hal-version"
        ]
        cells.append(f"not for {', '.join(type.removeprefix('TENSOR_') for type in too_new)}" if too_new else "yes")
        layers = layers or next((answer.layers for answer in answers.values() if answer.layers), ())
    return [kind, ", ".join(dict.fromkeys(layer.kind for layer in layers)), *cells]


def nnapi():
    return [
        "# NNAPI operations",
        "The layers are those that the driver makes of `ls.nnapi.sample(operation, type)`. The other columns say "
        "whether each of [the three drivers](../nnapi.md#the-three-drivers) converts the operation, and for which "
        "operand types Android does not give it to that driver. "
        "There are [further rules](model-rules.md#the-nnapi-driver).",
        table(
            ["Operation", "Layers", *(policy.title for policy in POLICIES)],
            map(_nnapi_row, sorted(ls.nnapi.OPERATIONS)),
        ),
    ]


def pages():
    return {f"{page.__name__}-operators.md": page() for page in (tflite, onnx, torch, nnapi)}
