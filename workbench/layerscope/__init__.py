"""layerscope: will this layer or model run on Arm NN's backends, why not, what to change, and where the time goes."""

import importlib
from typing import Any

from layerscope_engine import __version__, layers
from layerscope_engine.backends import (
    TARGETS,
    Status,
    Verdict,
    backend_names,
    register_backend,
    support,
    unregister_backend,
)
from layerscope_engine.errors import LayerscopeError
from layerscope_engine.frontends import load
from layerscope_engine.layers import *  # noqa: F403
from layerscope_engine.layers.saving import load_layer, save_layer
from layerscope_engine.tensors import DataType, TensorInfo

from .samples import sample_names, sample_path

# These load pandas, torch, matplotlib or ipywidgets, so each is imported when it is first used.
# No module may share its name with a function here: importing it would replace the function.
_LAZY = {
    "tables": ("support_matrix", "type_matrix", "target_difference", "styled"),
    "running": ("run", "prepare"),
    "profiling": ("profile", "load_profile", "Profile"),
    "planning": ("plan", "compare_plans", "Plan"),
    "fixing": ("fixes", "apply_fixes", "repair", "save_tflite"),
    "reproducing": ("reproducer",),
    "devices": ("read_armnn_profile", "compare_with_device", "execute_network_command"),
    "explaining": ("explain",),
    "sweeping": ("sweep", "sweep_variables", "load_sweep", "plot_sweep"),
    "checking": ("check",),
    "saved_results": ("load_result",),
    "sharing": ("html_report", "to_csv", "chrome_trace"),
    "widgets": ("workbench",),
}
_MODULES = ("armnn", "nnapi", "widgets")
_HOMES = {name: module for module, names in _LAZY.items() for name in names}

__all__ = [
    "TARGETS", "DataType", "LayerscopeError", "Status", "TensorInfo", "Verdict", "__version__", "backend_names", "load",
    "load_layer", "register_backend", "sample_names", "sample_path", "save_layer", "support", "unregister_backend",
]  # fmt: skip
__all__ += [*layers.__all__, *_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
