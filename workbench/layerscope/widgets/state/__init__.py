"""The one state that every view renders: the model with its history, the options, the plan and the profiles."""

from .opening import Pending, Version
from .state import Case, Judged, State

__all__ = ["Case", "Judged", "Pending", "State", "Version"]
