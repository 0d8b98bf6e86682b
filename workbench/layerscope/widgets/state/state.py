"""The state, and every action that changes it."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.file_kinds import Kind, kind_of
from layerscope_engine.base.files import checked_path
from layerscope_engine.base.wording import counted
from layerscope_engine.formats.open_inputs import MissingShapes
from layerscope_engine.formats.tflite import TfLiteSource
from layerscope_engine.graph import Model
from layerscope_engine.profiles.records import ProfileRecord
from layerscope_engine.support import FLAGS, PlanOptions, Target, backend_names, route_of, target_of
from layerscope_engine.support.registry import OBSERVERS
from layerscope_engine.tensors import Shape
from layerscope_engine.transforms.fixes import ModelFix

from ...api.fixing import apply_fixes
from ...api.other_route import other_route
from ...api.planning import Plan, planned
from ...api.profiling import Profile
from ...tables import Grid, layer_grid
from ..background import Derived, Job
from .opening import Origin, Pending, Version, opened, reopened, resized
from .profiles import Profiles, is_profile_of

_ELSEWHERE = {
    Kind.PROFILE: "It holds times: press “Open a saved profile” in the Profile view.",
    Kind.LOG: "It holds a log: press “Upload log” in the Device view.",
}


@dataclass(frozen=True)
class Case:
    """All that a plan follows from."""

    model: Model
    options: PlanOptions
    registry_version: int


@dataclass(frozen=True, eq=False)
class Judged:
    """A case's plan, and every backend's verdicts on its layers."""

    plan: Plan
    grid: Grid
    other_route: str
    """What the file's other way into Arm NN would do, where that differs."""


def _judged(case: Case) -> Judged:
    made = planned(case.model, case.options)
    return Judged(made, layer_grid(case.model, None, case.options), other_route(made))


class State:
    """What the views show. They keep no copy of it: an action changes it, and then each view draws itself anew.

    Actions come from a cell, from the widgets' thread and from background jobs, so they and the drawing hold `lock`.
    """

    def __init__(self, target: Target | str) -> None:
        self.lock = threading.RLock()
        self.origin: Origin | None = None
        self.versions: tuple[Version, ...] = ()
        """The model as it was opened, then after each change."""
        self.pending: Pending | None = None
        self.remark = ""
        """What the user should know about the last reading of the file."""
        self.kept: Plan | None = None
        """The plan that the user chose to compare with."""
        self.saved_profile: Profile | None = None
        """A profile from a file that is not of the open model. Only the profile view shows it."""
        self.models_opened = self.registry_version = 0
        self._chosen = PlanOptions.of(target=target)
        self._profiles, self._plans = Profiles(), Derived[Judged](self.render)
        self._renderers: list[Callable[[], object]] = []

    def subscribe(self, render: Callable[[], object]) -> None:
        """Calls `render` now and after each change. While any view is open, the registry of backends is followed."""
        with self.lock:
            if not self._renderers:
                backend_names()  # The first call registers other packages' backends, which needs no drawing.
                OBSERVERS.append(self.refresh)
            self._renderers.append(render)
            render()

    def unsubscribe(self, render: Callable[[], object]) -> None:
        with self.lock:
            self._renderers.remove(render)
            if not self._renderers:
                OBSERVERS.remove(self.refresh)

    def render(self) -> None:
        with self.lock:
            for render in self._renderers:
                render()

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Holds the lock for a change, and draws the views after it."""
        with self.lock:
            yield
            self.render()

    # What follows from the state.

    @property
    def model(self) -> Model | None:
        versions = self.versions
        return versions[-1].model if versions else None

    @property
    def target(self) -> Target:
        return self._chosen.target

    @property
    def options(self) -> PlanOptions:
        """The user's choices, with the route that the open model can take."""
        return self.options_for(self.model) if self.model else self._chosen

    def options_for(self, model: Model) -> PlanOptions:
        try:
            route = route_of(model, self._chosen.route)
        except LayerscopeError:  # It was chosen for a model of another format.
            route = route_of(model)
        return replace(self._chosen, route=route.name)

    @property
    def case(self) -> Case | None:
        with self.lock:
            return Case(self.model, self.options, self.registry_version) if self.model else None

    @property
    def planning(self) -> Job[Judged] | None:
        """The job that plans the open model."""
        case = self.case
        return self._plans.job(case, lambda: _judged(case)) if case else None

    @property
    def shown(self) -> Judged | None:
        """What a view may show now: nothing while the plan is being made, or another file waits to be opened."""
        job = self.planning
        return job.value if job and not self.pending else None

    def wait(self) -> Judged | None:
        """Waits for the open model's plan."""
        job = self.planning
        return job.result() if job else None

    def required_plan(self) -> Plan:
        """Waits for the plan that a button acts on."""
        job = self.planning
        if job is None or self.pending:
            raise LayerscopeError("Open a model first.")
        if judged := job.result():
            return judged.plan
        raise LayerscopeError(job.error)

    @property
    def profile(self) -> Profile | None:
        """This host's times for the open model, as it is now and with the present options."""
        case = self.case
        return self._profiles.of(case.model, case.options) if case else None

    @property
    def has_other_profiles(self) -> bool:
        """Whether times are kept for other options or an earlier version."""
        return any(self._profiles.has_any(version.model) for version in self.versions)

    @property
    def stem(self) -> str:
        """What the names of downloads start with."""
        return Path(self.model.name).stem if self.model else "model"

    @property
    def is_changed(self) -> bool:
        """Whether the model's own file no longer holds it."""
        model = self.model
        return len(self.versions) > 1 or bool(model and isinstance(model.source, TfLiteSource) and model.changes)

    @property
    def download_name(self) -> str:
        return f"{self.stem}.fixed.tflite"

    # The model.

    def open(self, source: object, shapes: Mapping[str, object] | None = None) -> None:
        """Opens anything that `load` takes. On an error the open model stays."""
        self._open(Origin(source), shapes)

    def open_file(self, path: Path, *, uploaded: bool = False) -> None:
        """Opens a file that the user chose. The open model's own file is reloaded."""
        origin = Origin(path, uploaded)
        if self.origin and origin.is_same_file(self.origin):
            self._reload(origin)
        elif way := _ELSEWHERE.get(kind_of(checked_path(path))):
            raise LayerscopeError(f"{path.name} is no model. {way}")
        else:
            self._open(origin, None)

    def reload(self) -> None:
        """Reads the file again, and keeps the shapes that were given."""
        if self.pending:
            self.open_file(self.pending.origin.path or Path(), uploaded=self.pending.origin.uploaded)
        elif self.origin:
            self._reload(self.origin)

    def _open(self, origin: Origin, shapes: Mapping[str, object] | None) -> None:
        try:
            self._start(origin, [opened(origin.source, shapes)])
        except MissingShapes as missing:
            self._postpone(Pending(origin, shapes or {}, missing.inputs))

    def _reload(self, origin: Origin) -> None:
        shapes, fixed = self.versions[-1].shapes, sum(version.is_fix for version in self.versions)
        try:
            first = reopened(origin, shapes)
        except LayerscopeError as error:
            first = Pending(origin, error=str(error).replace(str(origin.path), origin.name))
        if isinstance(first, Pending):
            self._postpone(first)
            return
        versions, remarks, model = [first], [f"{origin.name} has been read again."], first.model
        if fixed:
            remarks.append(f"Its earlier copy had {counted(fixed, 'fix', 'fixes')}; this one has none yet.")
        if self.has_other_profiles:
            remarks.append("The times of its earlier copy were dropped: profile it again.")
        sizes = {name: shapes[name] for name in model.inputs if name in shapes}
        if others := {name: shape for name, shape in sizes.items() if shape != model.tensors[name].shape}:
            try:
                versions.append(resized(first, others))
            except LayerscopeError as error:
                remarks.append(f"Your shapes no longer suit it: {error.message}")
        versions[-1] = replace(versions[-1], shapes=sizes if len(versions) > 1 or not others else first.shapes)
        self._start(origin, versions, " ".join(remarks))

    def _postpone(self, pending: Pending | None) -> None:
        with self.changing():
            self.pending = pending

    def keep_open_model(self) -> None:
        """Gives up on the file that is waiting."""
        self._postpone(None)

    def _start(self, origin: Origin, versions: Sequence[Version], remark: str = "") -> None:
        with self.changing():
            if not (self.origin and origin.is_same_file(self.origin)):
                self.kept, self._chosen = None, replace(self._chosen, allow=())
                self.models_opened += 1
            self.origin, self.versions, self.pending, self.remark = origin, tuple(versions), None, remark
            self._profiles, self._plans, self.saved_profile = Profiles(), Derived[Judged](self.render), None

    def resize(self, shapes: Mapping[str, Shape]) -> None:
        """Gives inputs new shapes: those of the file that waits for them, or else the open model's."""
        if pending := self.pending:
            self._open(pending.origin, {**pending.shapes, **shapes})
        elif self.versions:
            self._add(self.versions[-1], resized(self.versions[-1], shapes))

    def apply(self, plan: Plan, chosen: Iterable[ModelFix]) -> None:
        """Applies fixes that were found for `plan`. Nothing happens if that is no longer the one on show."""
        last, shown = self.versions[-1], self.shown
        if shown and shown.plan is plan:
            fixes = [fix for fix in chosen if fix.applies]
            done = " ".join(f"{fix.where}: {fix.description}" for fix in fixes)
            self._add(last, Version(apply_fixes(plan, fixes), last.shapes, done, is_fix=True))

    def _add(self, last: Version, new: Version) -> None:
        with self.changing():
            if self.versions[-1] is last and new.model is not last.model:
                self.versions, self.remark = (*self.versions, new), ""

    def undo(self) -> None:
        """Takes back the last fix or new size."""
        with self.changing():
            if len(self.versions) > 1:
                self._profiles.forget(self.versions[-1].model)
                self.versions, self.remark = self.versions[:-1], ""

    def keep(self) -> None:
        """Keeps the present plan, to compare later ones with."""
        plan = self.required_plan()
        with self.changing():
            if plan.model is self.model:
                self.kept = plan

    # The options.

    def choose(self, **options: Any) -> None:
        """Changes some of the options, which are named and given as for `PlanOptions.of`."""
        with self.changing():
            self._chosen = PlanOptions.of(**self._chosen.as_arguments() | options)

    def allow(self, rule: str, allowed: bool) -> None:
        """Accepts the wrong values that a rule describes, or stops accepting them."""
        others = [other for other in self._chosen.allow if other != rule]
        self.choose(allow=[*others, rule] if allowed else others)

    def refresh(self) -> None:
        """Judges anew, with the backends that are registered now."""
        with self.lock:
            self.registry_version += 1
            self.choose(backends=[name for name in self._chosen.backend_names if name in backend_names()] or None)

    # The times.

    def add_profile(self, case: Case, record: ProfileRecord) -> None:
        """Stores what was measured on a case, which need not be the present one."""
        with self.changing():
            if any(version.model is case.model for version in self.versions):
                self._profiles.add(case.model, case.options, record)
                self.saved_profile = None

    def open_profile(self, profile: Profile) -> None:
        """Shows a saved profile. One of the open model brings back the target, route and flags that it was made for."""
        record = profile.record
        with self.changing():
            if self.model and is_profile_of(record, self.model) and (target := self._target_named(record.target)):
                flags = {name: name in record.flags for name in FLAGS}
                self.choose(target=target, route=record.route or None, **flags)
                self._profiles.add(self.model, self.options, record)
                self.saved_profile = None
            else:
                self.saved_profile = profile

    def _target_named(self, name: str) -> Target | None:
        """None for a board that is not known here."""
        try:
            return self.target if name == self.target.name else target_of(name)
        except LayerscopeError:
            return None

    def close_saved_profile(self) -> None:
        with self.changing():
            self.saved_profile = None
