"""layerscope: will this layer or model run on Arm NN's backends, why not, what to change, and where the time goes."""

import importlib
from typing import TYPE_CHECKING, Any

from layerscope_engine import __version__, layers
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats import load
from layerscope_engine.formats.layer_json import load_layer, save_layer
from layerscope_engine.graph import InMemory, Model, ModelBuilder, Node, Operation, Weights
from layerscope_engine.layers import *  # noqa: F403
from layerscope_engine.support import (
    BOARDS,
    TARGETS,
    Board,
    Status,
    Verdict,
    backend_names,
    register_backend,
    register_board,
    support,
    unregister_backend,
    unregister_board,
)
from layerscope_engine.tensors import DataType, TensorInfo

from .api.samples import sample_names, sample_path

if TYPE_CHECKING:  # For editors and type checkers: the names of _LAZY.
    from . import armnn, nnapi, widgets
    from .api.check_settings import settings_for
    from .api.checking import check
    from .api.comparing import compare
    from .api.devices import compare_with_device, execute_network_command, read_armnn_profile
    from .api.editing import cut, remove_layer, replace_layer, set_weights
    from .api.explaining import explain
    from .api.exporting import export
    from .api.fixing import apply_fixes, fixes, repair
    from .api.planning import Plan, compare_plans, plan
    from .api.profiling import Profile, load_profile, profile
    from .api.quantising import precision_variants, quantize
    from .api.reproducing import reproducer
    from .api.running import prepare, run
    from .api.saved_results import load_result
    from .api.saving import convert, save_tflite
    from .api.sensitivity import sensitivity
    from .api.sharing import chrome_trace, html_report, to_csv
    from .api.sweeping import load_sweep, plot_sweep, sweep, sweep_variables
    from .api.verifying import verify
    from .tables import styled, support_matrix, target_difference, type_matrix
    from .widgets import workbench

# These load pandas, torch, matplotlib or ipywidgets, so each is imported when it is first used.
_LAZY = {
    "tables": ("support_matrix", "type_matrix", "target_difference", "styled"),
    "api.running": ("run", "prepare"),
    "api.profiling": ("profile", "load_profile", "Profile"),
    "api.planning": ("plan", "compare_plans", "Plan"),
    "api.fixing": ("fixes", "apply_fixes", "repair"),
    "api.editing": ("cut", "remove_layer", "replace_layer", "set_weights"),
    "api.saving": ("convert", "save_tflite"),
    "api.exporting": ("export",),
    "api.verifying": ("verify",),
    "api.quantising": ("quantize", "precision_variants"),
    "api.comparing": ("compare",),
    "api.sensitivity": ("sensitivity",),
    "api.reproducing": ("reproducer",),
    "api.devices": ("read_armnn_profile", "compare_with_device", "execute_network_command"),
    "api.explaining": ("explain",),
    "api.sweeping": ("sweep", "sweep_variables", "load_sweep", "plot_sweep"),
    "api.checking": ("check",),
    "api.check_settings": ("settings_for",),
    "api.saved_results": ("load_result",),
    "api.sharing": ("html_report", "to_csv", "chrome_trace"),
    "widgets": ("workbench",),
}
_MODULES = ("armnn", "nnapi", "widgets")
_HOMES = {name: module for module, names in _LAZY.items() for name in names}

__all__ = [
    "BOARDS",
    "TARGETS",
    "Board",
    "DataType",
    "InMemory",
    "LayerscopeError",
    "Model",
    "ModelBuilder",
    "Node",
    "Operation",
    "Plan",
    "Profile",
    "Status",
    "TensorInfo",
    "Verdict",
    "Weights",
    "__version__",
    "apply_fixes",
    "armnn",
    "backend_names",
    "check",
    "chrome_trace",
    "compare",
    "compare_plans",
    "compare_with_device",
    "convert",
    "cut",
    "execute_network_command",
    "explain",
    "export",
    "fixes",
    "html_report",
    "load",
    "load_layer",
    "load_profile",
    "load_result",
    "load_sweep",
    "nnapi",
    "plan",
    "plot_sweep",
    "precision_variants",
    "prepare",
    "profile",
    "quantize",
    "read_armnn_profile",
    "register_backend",
    "register_board",
    "remove_layer",
    "repair",
    "replace_layer",
    "reproducer",
    "run",
    "sample_names",
    "sample_path",
    "save_layer",
    "save_tflite",
    "sensitivity",
    "set_weights",
    "settings_for",
    "styled",
    "support",
    "support_matrix",
    "sweep",
    "sweep_variables",
    "target_difference",
    "to_csv",
    "type_matrix",
    "unregister_backend",
    "unregister_board",
    "verify",
    "widgets",
    "workbench",
]  # fmt: skip
__all__ += layers.EXPORTED


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
