"""The workbench and its views. Each view also works alone, and hands its state back as plain objects."""

from .app import Workbench, workbench
from .builder.view import LayerBuilder
from .compare import CompareView
from .device import DeviceView
from .matrix import SupportMatrix
from .model.view import ModelView
from .profiler import ProfileView
from .starting import lab_workbench

__all__ = [
    "CompareView",
    "DeviceView",
    "LayerBuilder",
    "ModelView",
    "ProfileView",
    "SupportMatrix",
    "Workbench",
    "lab_workbench",
    "workbench",
]
