"""The times that have been measured, kept for each backend with what they were measured on."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from layerscope_engine.base.wording import counted
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.profiles.records import BackendRecord, ProfileRecord
from layerscope_engine.support import Backend, PlanOptions, backends_of

from ...api.profiling import Profile


@dataclass(frozen=True, eq=False)
class _Measured:
    run: ProfileRecord
    result: BackendRecord
    complete: bool


def _key(backend: Backend, options: PlanOptions) -> Hashable:
    """What decides a backend's fallbacks. The wrong values that are allowed do not."""
    return replace(options.preferring(backend), allow=())


class Profiles:
    """A run replaces only the results of the backends that it timed, and only for its own subject and options."""

    def __init__(self) -> None:
        self._measured: dict[Layer | Model, dict[Hashable, _Measured]] = {}
        self._joined: tuple[list[_Measured], Profile | None] = [], None

    def add(self, subject: Layer | Model, options: PlanOptions, run: ProfileRecord) -> None:
        """Of a backend that was cut short and its earlier result, the one with more repeats stays."""
        known, backends = self._measured.setdefault(subject, {}), {b.name: b for b in backends_of(None)}
        for result in run.backends:
            if result.backend in backends:
                key, complete = _key(backends[result.backend], options), run.complete or result is not run.backends[-1]
                if complete or key not in known or result.whole.runs > known[key].result.whole.runs:
                    known[key] = _Measured(run, result, complete)

    def has_any(self, subject: Layer | Model) -> bool:
        return bool(self._measured.get(subject))

    def forget(self, subject: Layer | Model) -> None:
        self._measured.pop(subject, None)

    def of(self, subject: Layer | Model, options: PlanOptions) -> Profile | None:
        """Joins the backends' results into one profile. It is the same object for as long as they are the same."""
        known = self._measured.get(subject, {})
        found = [known[key] for backend in backends_of(None) if (key := _key(backend, options)) in known]
        joined = self._joined
        if found != joined[0]:
            joined = self._joined = found, Profile(_joined(found)) if found else None
        return joined[1]


def _joined(found: list[_Measured]) -> ProfileRecord:
    latest = max((each.run for each in found), key=lambda run: run.created)

    def result(each: _Measured) -> BackendRecord:
        host = each.run.host
        if host == latest.host:
            return each.result
        note = f"Timed in an earlier run ({host.device}, {counted(host.threads or 1, 'thread')})."
        return replace(each.result, notes=(*each.result.notes, note))

    return replace(latest, backends=tuple(map(result, found)), complete=all(each.complete for each in found))


def is_profile_of(record: ProfileRecord, model: Model) -> bool:
    """Whether the engine measured this on a model with the same layers and the same amount of work."""
    nodes, timed = model.nodes, [result for result in record.backends if result.layers]
    expected = {(position, node.layer.kind, node.name) for position, node in enumerate(nodes)}
    for result in timed:
        rows = {layer.position: layer for layer in result.layers if layer.position is not None}
        if {(position, layer.layer, layer.name) for position, layer in rows.items()} != expected:
            return False
        work = sum(nodes[position].layer.macs for position, layer in rows.items() if layer.engine)
        if work != sum(layer.macs or 0 for layer in rows.values()):
            return False
    return bool(timed) and record.measured_by == "layerscope"
