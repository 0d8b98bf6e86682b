"""An example for each rule on whole models: those of the front ends and of Optimize()."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import layerscope as ls
import layerscope_engine.armnn.optimiser  # noqa: F401  It declares the rules.
from layerscope_engine.graph import ModelBuilder
from layerscope_engine.layers.common import Unary
from layerscope_engine.support import RULES
from tests.helpers.armnn import rule_cases as armnn
from tests.helpers.nnapi import rule_cases as nnapi
from tests.helpers.onnx import rule_cases as onnx
from tests.helpers.tflite import rule_cases as tflite

from .agreement import backend_rules

PREFIXES = ("tflite.", "onnx.", "deserializer.", "nnapi.", "optimize.", "values.", "arrays.", "catalogue.")
DEFAULTS = {"backends": "CpuAcc,CpuRef", "target": "armv8.0"}


class Example(NamedTuple):
    make: Callable
    """Takes a folder, and returns a file in it with its inputs, or a Model with None."""
    settings: dict
    judge: str | None = None
    """Which of the real Arm NN's front ends the oracle can put it to: "TfLite", "delegate", "ONNX" or ".armnn"."""


def _of_files(cases, judge):
    for rule, save in cases.CASES.items():
        settings = DEFAULTS | cases.SETTINGS.get(rule, {})
        yield rule, Example(save, settings, {None: judge, "delegate": "delegate"}.get(settings.get("route")))


def _of_model(build, **settings):
    return Example(lambda folder: (build(), None), DEFAULTS | settings)


def _normalised_convolution_of_fed_weights():
    builder = ModelBuilder()
    x, weights = builder.input("x", ls.TensorInfo((1, 4, 4, 2))), builder.input("w", ls.TensorInfo((3, 1, 1, 2)))
    convolved = builder.add(ls.Convolution2d, x, weights, data_layout="NHWC")
    statistics = [builder.constant("c", ls.TensorInfo((3,)), np.ones(3, np.float32)) for _ in range(4)]
    return builder.finish([builder.add(ls.BatchNormalization, convolved, *statistics, data_layout="NHWC")])


def _stand_in():
    builder, info = ModelBuilder(), ls.TensorInfo((2, 4))
    builder.begin("erf", 0, "Erf")
    return builder.finish(builder.stand_in([builder.input("x", info)], [info], ["y"]))


class Gelu(Unary, abstract=True):
    """A type of layer for which no backend has rules."""


EXAMPLES = {
    **dict(_of_files(tflite, "TfLite")),
    **dict(_of_files(onnx, "ONNX")),
    **dict(_of_files(armnn, ".armnn")),
    **{f"nnapi.{name}": _of_model(build) for name, build in nnapi.REFUSED.items()},
    **{f"nnapi.{name}": _of_model(build, backends="CpuRef", route="hal-1.3") for name, build in nnapi.ACCEPTED.items()},
    **{f"nnapi.{name}": _of_model(build, **settings) for name, (build, settings) in nnapi.OTHERS.items()},
    "optimize.batch-norm.needs-constant-weights": _of_model(_normalised_convolution_of_fed_weights),
    "optimize.backend.no-mali": _of_model(
        lambda: ls.load(ls.Softmax.sample()), backends="GpuAcc,CpuRef", target="raspberry-pi-5"
    ),
    "optimize.layer.no-such-layer": _of_model(_stand_in),
    "catalogue.layer.not-modelled": _of_model(lambda: ls.load(Gelu.sample())),
}
"""By rule id."""


def model_rules():
    """The ids of Arm NN's rules that no recorded single layer has to fire. Users' and fixes' rules are left out."""
    return {rule for rule in RULES if rule.startswith(PREFIXES)} - backend_rules()


@functools.cache
def planned(rule):
    """The plan of the rule's example."""
    example = EXAMPLES[rule]
    with tempfile.TemporaryDirectory() as folder:
        source, inputs = example.make(Path(folder))
        shapes = {name: values.shape for name, values in inputs.items()} if example.judge == "ONNX" else None
        return ls.plan(ls.load(source, shapes), **example.settings)


def objections(rule):
    """Each problem of the rule's example in which it is broken, with the finding."""
    problems = planned(rule).problems
    return [(problem, why.finding) for problem in problems for why in problem.reasons if why.finding.id == rule]
