"""The ways into Arm NN. Each front end's code is imported when a model first takes it; its rules are always there."""

from layerscope_engine.graph import Model
from layerscope_engine.support import Network, PlanOptions, Route
from layerscope_engine.support.routes import BACKENDS_ALONE, ROUTES

from . import backends_alone
from .deserializer import rules as _deserializer_rules  # noqa: F401
from .nnapi import rules as _nnapi_rules  # noqa: F401
from .onnx import rules as _onnx_rules  # noqa: F401
from .tflite import rules as _tflite_rules  # noqa: F401

_ALONE = "the backends alone (no front end is judged)"
_UNCHECKED = "(derived from its source only)"


def _tflite_parser(model: Model, options: PlanOptions) -> Network:
    from .tflite.networks import by_parser

    return by_parser(model, options)


def _delegate(model: Model, options: PlanOptions) -> Network:
    from .tflite.networks import by_delegate

    return by_delegate(model, options)


def _onnx_parser(model: Model, options: PlanOptions) -> Network:
    from .onnx.parser import by_parser

    return by_parser(model)


def _deserializer(model: Model, options: PlanOptions) -> Network:
    from .deserializer.network import by_deserializer

    return by_deserializer(model)


def _driver(model: Model, options: PlanOptions) -> Network:
    from .nnapi.networks import by_driver

    return by_driver(model, options)


ROUTES += [
    Route("parser", "TfLite", "Arm NN's parser", _tflite_parser, passes_inputs=True, reads_edits=True),
    Route("delegate", "TfLite", "Arm NN's LiteRT delegate", _delegate, host="LiteRT", reads_edits=True),
    Route("parser", "ONNX", "Arm NN's parser", _onnx_parser, passes_inputs=True, takes_shape_options=False),
    Route(
        "deserializer", ".armnn", "Arm NN's deserializer", _deserializer, passes_inputs=True, takes_shape_options=False,
    ),
    Route("driver", "NNAPI", f"Arm's NNAPI driver {_UNCHECKED}", _driver, host="Android"),
    Route("hal-1.3", "NNAPI", f"Arm's NNAPI driver for HAL 1.3 {_UNCHECKED}", _driver, host="Android"),
    Route("hal-1.2", "NNAPI", f"Arm's NNAPI driver for HAL 1.2 {_UNCHECKED}", _driver, host="Android"),
    Route(BACKENDS_ALONE, "ONNX", _ALONE, backends_alone.of_arrays, reads_edits=True),
    Route(BACKENDS_ALONE, "torch", _ALONE, backends_alone.of_arrays, reads_edits=True),
    Route(BACKENDS_ALONE, ".armnn", _ALONE, backends_alone.of_layers, reads_edits=True),
    Route(BACKENDS_ALONE, "layers", _ALONE, backends_alone.of_layers, reads_edits=True),
]  # fmt: skip
