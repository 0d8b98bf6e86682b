"""A small .armnn file for each rule of the deserializer, and for those of Optimize() that no .tflite can break."""

import functools

from . import cases
from .making import saved_with_inputs

SETTINGS = {}


def _save(rule, folder):
    return saved_with_inputs(cases.CASES[rule](), folder)


CASES = {
    name: functools.partial(_save, name)
    for name in cases.CASES
    if name.startswith(("deserializer.", "optimize.depthwise.")) and "/" not in name
}
