"""The page on whole-model rules, each as its example breaks it."""

from layerscope_engine.armnn.routes.deserializer import rules as deserializer
from layerscope_engine.armnn.routes.nnapi import rules as nnapi
from layerscope_engine.armnn.routes.onnx import rules as onnx
from layerscope_engine.armnn.routes.tflite import rules as tflite
from layerscope_engine.support import Rule
from tests.oracle import recordings
from tests.oracle.model_rules import EXAMPLES, model_rules, objections
from tests.oracle.subjects.model_rules import RECORDING

from .markdown import table

INTRODUCTION = """# Rules on whole models

A [plan](../plans.md) can name these rules, beside [those on single layers](README.md). Each row shows what the plan of
one small model says, with that model's names and numbers.

The column "Arm NN" is what the real Arm NN did with that model. It is empty where the model was not put to it: the
NNAPI driver is derived from its source, and some examples are not files that Arm NN reads. A model
that breaks a rule on values can fail as well, where the mistake changes the size of an output."""
REAL_OUTCOMES = {"fails": "fails", "wrong": "wrong values", "right": "right values", "runs": "runs; LiteRT refuses"}


def _declared_in(module):
    return {value.id for value in vars(module).values() if isinstance(value, Rule)}


def _sections():
    """The rules' ids, by heading."""
    of_delegate = {rule for rule in _declared_in(tflite) if EXAMPLES[rule].settings.get("route") == "delegate"}
    sections = {
        "The TfLite parser": _declared_in(tflite) - of_delegate,
        "The LiteRT delegate": of_delegate,
        "The ONNX parser": _declared_in(onnx),
        "The deserializer": _declared_in(deserializer),
        "The NNAPI driver": _declared_in(nnapi),
    }
    return sections | {"Optimize(), the load and the values": model_rules().difference(*sections.values())}


def _row(rule, real_outcomes):
    problem, finding = objections(rule)[0]
    example = " ".join(filter(None, (finding.must, finding.got)))
    return [f"`{rule}`", problem.outcome, example, finding.advice, real_outcomes.get(rule, ""), finding.source]


def pages():
    real_outcomes = {row["rule"]: REAL_OUTCOMES[row["outcome"]] for row in recordings.read(RECORDING)}
    parts = [INTRODUCTION]
    for heading, rules in _sections().items():
        rows = [_row(rule, real_outcomes) for rule in sorted(rules)]
        parts += [f"## {heading}", table(["Rule", "If broken", "Example", "Advice", "Arm NN", "Source"], rows)]
    return {"model-rules.md": parts}
