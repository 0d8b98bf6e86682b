"""What the compare view asks of the worker process."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cloudpickle

from layerscope_engine.base.progress import Progress
from layerscope_engine.graph import Model
from layerscope_engine.support import PlanOptions

from ..api.comparing import compare, named_plans
from ..api.planning import Plan, planned
from ..api.quantising import INT8, precision_variants
from ..api.sensitivity import sensitivity
from .state import Case

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Subjects:
    """The open model with its options, and the other models, each with the options that suit its format."""

    case: Case
    others: tuple[tuple[Model, PlanOptions], ...]

    def plans(self, first: Mapping[str, Plan] | None = None) -> dict[str, Plan]:
        """Plans them all. `first` stands in the open model's place."""
        own = first or {self.case.model.name: planned(self.case.model, self.case.options)}
        others = named_plans([planned(*other) for other in self.others], {}) if self.others else {}
        return dict(own) | {f"{name} (added)" if name in own else name: made for name, made in others.items()}


@dataclass(frozen=True)
class Request:
    """What the worker process is asked for. Each method is one of its tasks."""

    subjects: Subjects
    data: str | None
    keep_float: tuple[int | str, ...]
    with_variants: bool
    times: bool

    def _original(self) -> Plan:
        return planned(self.subjects.case.model, self.subjects.case.options)

    def comparison(self, progress: Progress, _: object) -> bytes:
        """Its plans may hold a backend of the notebook's, which only cloudpickle carries."""
        variants = None
        if self.with_variants:
            variants = precision_variants(self._original(), self.data, keep_float=self.keep_float, progress=progress)
        both = compare(self.subjects.plans(variants), self.data, times=self.times, progress=progress)
        return bytes(cloudpickle.dumps(both))

    def costs(self, progress: Progress, _: object) -> "pd.DataFrame":
        return sensitivity(self._original(), INT8, self.data, progress=progress)
