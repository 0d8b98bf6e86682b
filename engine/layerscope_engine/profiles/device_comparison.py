"""A device's profile joined to a plan, and to the host's times. This module needs no torch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from layerscope_engine.armnn.logs.names import layer_kind, operators_in
from layerscope_engine.armnn.logs.profiles import TRANSFER
from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.wording import counted, listed
from layerscope_engine.graph import Model
from layerscope_engine.support import PLUMBING, PlannedLayer, PlanRecord

from .records import BackendRecord, LayerRecord

_ADDED_KINDS = {"Activation", "Reshape", "ConvertFp16ToFp32", "ConvertFp32ToFp16", "DepthToSpace", "Permute"}
"""What a front end or Optimize() can add to an operator. Which of these remain depends on the backend."""


@dataclass(frozen=True, slots=True)
class MovedLayer:
    """A layer that ran on another backend than the plan said."""

    layer: str
    name: str
    operator: int | None
    planned: str
    ran_on: str


@dataclass(frozen=True, slots=True)
class OperatorTimes:
    """One source operator, or the copies and constants, which have none. Times are in seconds."""

    operator: int | None
    operator_type: str
    name: str = ""
    planned: str = ""
    ran_on: str = ""
    device: float | None = None
    device_first: float | None = None
    host: float | None = None
    note: str = ""


@dataclass(frozen=True, slots=True)
class _Match:
    ran: LayerRecord
    planned: PlannedLayer
    operator: int | None
    operators: tuple[int, ...]
    """With those that were fused into it on the device."""


def _family(kind: str) -> str:
    return layer_kind(kind) or kind


def _label(layer: LayerRecord | PlannedLayer) -> str:
    kind = layer.layer if isinstance(layer, LayerRecord) else layer.kind
    return f"{kind} {brief(layer.name)}" if layer.name else f"an unnamed {kind}"


class _Matcher:
    """Finds the planned layer behind each one that ran: by name, by operator index, or by type and order."""

    def __init__(self, plan: PlanRecord, model: Model) -> None:
        self.layers = [layer for layer in plan.layers if layer.kind not in PLUMBING]
        self.by_name: dict[tuple[str, str], list[PlannedLayer]] = defaultdict(list)
        self.by_operator: dict[int | None, list[PlannedLayer]] = defaultdict(list)
        self.kinds: dict[int | None, set[str]] = defaultdict(set)
        self.taken: set[int] = set()
        for layer in self.layers:
            self.by_name[_family(layer.kind), layer.name].append(layer)
            self.kinds[layer.operator].add(_family(layer.kind))
            for operator in layer.operators:
                self.by_operator[operator].append(layer)
        for node in model.nodes:
            self.kinds[node.operator].add(_family(node.layer.kind))

    def _free(self, layers: Iterable[PlannedLayer], kind: str) -> PlannedLayer | None:
        found = next((one for one in layers if id(one) not in self.taken and _family(one.kind) == kind), None)
        self.taken.add(id(found))
        return found

    def named(self, ran: LayerRecord) -> _Match | None:
        if planned := self._free(self.by_name.get((ran.layer, ran.name), ()), ran.layer):
            return _Match(ran, planned, planned.operator, planned.operators)
        if ran.operator is None or not (related := self.by_operator.get(ran.operator)):
            return None
        if ran.layer not in self.kinds[ran.operator] | _ADDED_KINDS:
            return None
        return _Match(ran, self._free(related, ran.layer) or related[0], ran.operator, operators_in(ran.name))

    def unnamed(self, ran: LayerRecord) -> _Match | None:
        """An LSTM has no name, and some layers that Optimize() makes have one without an index."""
        planned = self._free(self.layers, ran.layer) if ran.operator is None else None
        return _Match(ran, planned, planned.operator, planned.operators) if planned else None


def _sum(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _backends(names: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(name or "no backend" for name in names))


class Join:
    """Raises where the profile cannot be of this model. One that is not `complete` may lack layers."""

    def __init__(self, plan: PlanRecord, model: Model, device: BackendRecord, *, complete: bool) -> None:
        self.plan, self.model, self.device, self.complete = plan, model, device, complete
        matcher = _Matcher(plan, model)
        ran = [layer for layer in device.layers if layer.position is not None]
        named = [matcher.named(layer) for layer in ran]
        found = [match or matcher.unnamed(layer) for layer, match in zip(ran, named, strict=True)]
        self.matches = [match for match in found if match]
        self.unplanned = [layer for layer, match in zip(ran, found, strict=True) if not match]
        seen = {operator for match in self.matches for operator in match.operators}
        unmatched = (layer for layer in matcher.layers if id(layer) not in matcher.taken)
        self.absent = [layer for layer in unmatched if layer.macs and seen.isdisjoint(layer.operators)]
        self._check_is_same_model(matcher)

    def _check_is_same_model(self, matcher: _Matcher) -> None:
        strangers = [
            layer
            for layer in self.unplanned
            if layer.layer not in _ADDED_KINDS or (layer.operator is not None and layer.operator not in matcher.kinds)
        ]
        if strangers:
            why = f"the model has no place for {listed([_label(layer) for layer in strangers], most=3)}"
        elif self.absent and self.complete and not self.plan.taken.host:
            why = f"it lacks {listed([_label(layer) for layer in self.absent], most=3)}"
        else:
            return
        raise LayerscopeError(f"The device's profile is not of {self.model.name}: {why}.")

    def moved(self) -> Iterator[MovedLayer]:
        for match in self.matches:
            ran, planned = match.ran, _backends([match.planned.backend])
            if ran.engine != planned:
                yield MovedLayer(ran.layer, ran.name, match.operator, planned, ran.engine or "another backend")
        if self.complete and (host := self.plan.taken.host):
            for layer in self.absent:
                if layer.backend != host:
                    yield MovedLayer(layer.kind, layer.name, layer.operator, _backends([layer.backend]), host)

    def notes(self) -> Iterator[str]:
        if not self.plan.loads:
            yield "The plan says that this model does not load: the device may have another release or other options."
        retyped = [
            match.ran
            for match in self.matches
            if match.ran.dtype
            and match.ran.layer == _family(match.planned.kind)
            and match.ran.dtype != match.planned.layer.results[0].dtype
        ]
        if retyped:
            yield (
                f"{counted(len(retyped), 'layer')} ran in another data type than planned, such as "
                f"{_label(retyped[0])} in {retyped[0].dtype}: the device had another export of the model, another "
                "target or another Float16 option."
            )
        if self.unplanned:
            yield f"The plan does not have {listed([_label(layer) for layer in self.unplanned], most=3)}."

    def _host_layers(self, host: BackendRecord | None) -> dict[int | None, list[LayerRecord]]:
        types = {node.operator: node.operator_type for node in self.model.nodes}
        layers = defaultdict(list)
        for layer in host.layers if host else ():
            if layer.position is not None and types.get(layer.operator) != layer.operator_type:
                raise LayerscopeError(f"The host's profile is not of {self.model.name}: it has {_label(layer)}.")
            layers[layer.operator].append(layer)
        return layers

    def rows(self, host: BackendRecord | None) -> Iterator[OperatorTimes]:
        on_host = self._host_layers(host)
        own: dict[int | None, list[_Match]] = defaultdict(list)
        within: dict[int | None, _Match] = {operator: match for match in self.matches for operator in match.operators}
        for match in self.matches:
            own[match.operator].append(match)
        planned: dict[int | None, list[str | None]] = defaultdict(list)
        for layer in self.plan.layers:
            for number in layer.operators if layer.kind not in PLUMBING else ():
                planned[number].append(layer.backend)
        nodes = {node.operator: node for node in reversed(self.model.nodes)}
        for operator in dict.fromkeys(node.operator for node in self.model.nodes):
            ran, fused = [match.ran for match in own[operator]], within.get(operator)
            note = "" if ran else f"fused into operator {fused.operator}" if fused else "no workload in the profile"
            yield OperatorTimes(
                operator, nodes[operator].operator_type or nodes[operator].layer.kind, nodes[operator].name,
                planned=_backends(planned[operator]),
                ran_on=_backends(layer.engine for layer in (ran or ([fused.ran] if fused else []))),
                device=_sum(layer.timing.seconds for layer in ran),
                device_first=_sum(layer.timing.first for layer in ran),
                host=_sum(layer.timing.seconds for layer in on_host[operator]),
                note=note,
            )  # fmt: skip
        rest = [layer.timing for layer in self.device.layers if layer.position is None or layer in self.unplanned]
        if rest:
            seconds, first = _sum(timing.seconds for timing in rest), _sum(timing.first for timing in rest)
            on_host_too = _sum(layer.timing.seconds for layer in on_host[None] if layer.position is None)
            yield OperatorTimes(None, TRANSFER, "copies and constants", "", "", seconds, first, on_host_too)
