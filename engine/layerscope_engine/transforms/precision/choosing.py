"""Decides which operators are computed in int8, by their values and by Arm NN's plan of the result."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace

from layerscope_engine import layers
from layerscope_engine.armnn.optimiser import plan
from layerscope_engine.formats.tflite.emitting import NoOperator, check_operator
from layerscope_engine.formats.tflite.kernels import check_kernel
from layerscope_engine.graph import Model, Node
from layerscope_engine.layers.elementwise import function_of
from layerscope_engine.layers.recurrent import Gated
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.support import PlanRecord, Problem, Severity
from layerscope_engine.tensors import F32, QS8, DataType

from ..fixes import ModelFix, apply_fixes, model_fixes
from .calibrated import Calibrated
from .int8 import in_int8
from .layer_traits import data_inputs
from .statistics import STEPS
from .unfit_values import NOT_FINITE, WHOLE_NUMBERS, unfit_values

NO_KERNEL = "LiteRT has no int8 kernel for it."
TOO_STEEP = "One 8-bit step of its input would move its output by half of that one's range."
TOO_LARGE = "Its input lies so far beyond its range that quantising it would overflow."
COMPUTED_WEIGHTS = "The model computes its weights."
NOTHING_TO_GAIN = "It lies beside float layers and has no weights, so int8 would only add conversions."

_MOST_STEPS = 2**24
"""A Quantize counts steps in 32 bits before it saturates. This leaves room for larger values than were seen."""
_GRAVITY = {Severity.FALLS_BACK: 1, Severity.WRONG_VALUES: 2, Severity.FAILS_TO_RUN: 3, Severity.FAILS: 4}


@dataclass(frozen=True, slots=True)
class Choice:
    """An int8 model, and how it was made. Operators are numbered as in the float model."""

    model: Model
    """As a file would hold it."""
    quantised: frozenset[int]
    kept: Mapping[int, str]
    """Why each float operator stays so."""
    fixes: tuple[str, ...]
    """What was done to int8 operators so that Arm NN runs them rightly."""


def chosen(calibrated: Calibrated, kept: Mapping[int, str], end_type: DataType | None = None) -> Choice:
    """Returns the model with each operator in int8 that is no worse off for it in Arm NN.

    Args:
        calibrated: The float model.
        kept: Operators that stay float in any case, each with the reason.
        end_type: The type for the float inputs and outputs, if they are to become integers.
    """
    return _Chooser(calibrated, kept, end_type).result()


class _Chooser:
    def __init__(self, calibrated: Calibrated, kept: Mapping[int, str], end_type: DataType | None) -> None:
        self.calibrated, self.model, self.index = calibrated, calibrated.model, calibrated.index
        self.unfit, self.end_type = unfit_values(calibrated), end_type or QS8
        ends = self.model.inputs + self.model.outputs if end_type else ()
        exact = {name for name, why in self.unfit.items() if why == WHOLE_NUMBERS}
        self.ends = {name for name in ends if name in calibrated.statistics.clipped and name not in exact}
        self.quantised = {number for number, nodes in calibrated.operators.items() if any(map(self._is_float, nodes))}
        self.kept: dict[int, str] = {}
        self._keep(kept)
        self._keep(
            {n: why for n in self.quantised for node in calibrated.operators[n] if (why := self._obstacle(node))}
        )

    def result(self) -> Choice:
        before = plan(self.model, self.calibrated.options)
        while True:
            while unsound := dict(self._unsound_operators()):
                self._keep(unsound)
            self._keep(dict.fromkeys(self._idle(), NOTHING_TO_GAIN))
            edited = self._edited()
            after = plan(edited, self.calibrated.options)
            if not (troubled := self._worse_off(before, after)):
                return self._choice(edited.source.read_back(edited))
            fixes = [fix for fix in model_fixes(edited, after) if _stays_int8(fix) and {*fix.operators} <= {*troubled}]
            mended = {number for fix in fixes for number in fix.operators}
            if mended == troubled.keys():
                fixed = apply_fixes(edited, fixes)
                if _burden(plan(fixed, self.calibrated.options)) <= _burden(before):
                    return self._choice(fixed, *(fix.description for fix in fixes))
                mended = set()
            self._keep({number: why for number, why in troubled.items() if number not in mended})

    def _choice(self, model: Model, *fixes: str) -> Choice:
        return Choice(replace(model, changes=self.model.changes), frozenset(self.quantised), self.kept, fixes)

    def _edited(self) -> Model:
        return in_int8(self.calibrated, self.quantised, self.ends, self.end_type)

    def _keep(self, reasons: Mapping[int, str]) -> None:
        self.kept |= {number: why for number, why in reasons.items() if number in self.quantised}
        self.quantised -= reasons.keys()

    # What the float model shows.

    def _is_float(self, node: Node) -> bool:
        """Says whether a node computes with floats, rather than converting to or from quantised values."""
        is_adapter = isinstance(node.layer, layers.Quantize | layers.Dequantize)
        return not is_adapter and any(self.model.tensors[name].dtype is F32 for name in node.inputs + node.outputs)

    def _obstacle(self, node: Node) -> str | None:
        """Returns why a node cannot be computed in int8, if that is plain without trying."""
        layer, values = (
            node.layer,
            data_inputs(node) + (() if isinstance(node.layer, layers.ArgMinMax) else node.outputs),
        )
        is_opaque = isinstance(layer, layers.StandIn | Gated | layers.DetectionPostProcess | layers.Convolution3d)
        if is_opaque or layer.converts or not self.model.foreign_types.keys().isdisjoint(values):
            return NO_KERNEL
        if any(self.model.tensors[name].dtype is not F32 for name in values):
            return NO_KERNEL
        if isinstance(layer, Weighted):
            if not (filters := self.calibrated.filters(node)):
                return COMPUTED_WEIGHTS
            if not filters.is_sound:
                return NOT_FINITE
        return next((self.unfit[name] for name in values if name in self.unfit), None)

    def _neighbours(self, number: int) -> set[int]:
        """Returns the operators that hand float values to this one, or take them from it."""
        found: set[int | None] = set()
        for node in self.calibrated.operators.get(number, ()):
            found.update(writer.operator for name in node.inputs if (writer := self.index.writer(name)))
            found.update(reader.operator for name in node.outputs for reader in self.index.readers(name))
        return {other for other in found if other is not None and (other in self.quantised or other in self.kept)}

    def _idle(self) -> Iterator[int]:
        """Yields the operators of each int8 island that borders on float layers and has no heavy work."""
        unseen = set(self.quantised)
        while unseen:
            island, borders_on_float = [unseen.pop()], False
            for number in island:
                neighbours = self._neighbours(number)
                borders_on_float |= not neighbours <= self.quantised
                island += neighbours & unseen
                unseen -= neighbours
            nodes = (node for number in island for node in self.calibrated.operators[number])
            if borders_on_float and not any(map(self._is_heavy, nodes)):
                yield from island

    def _is_heavy(self, node: Node) -> bool:
        is_lookup = node.layer.takes_indices and node.inputs[0] in self.calibrated.constants
        return is_lookup or isinstance(node.layer, Weighted | layers.BatchMatMul)

    # What the int8 model shows.

    def _unsound_operators(self) -> Iterator[tuple[int, str]]:
        for node in self._edited().nodes:
            if node.operator in self.quantised:
                if _is_steep(node.layer):
                    yield node.operator, TOO_STEEP
                source = self.calibrated.extremes(node.inputs[0]) if isinstance(node.layer, layers.Quantize) else None
                if source and source.peak > _MOST_STEPS * node.layer.results[0].scale:
                    yield node.operator, TOO_LARGE
                try:
                    check_operator(node.layer)
                    check_kernel(node.layer)
                except NoOperator:
                    yield node.operator, NO_KERNEL

    def _worse_off(self, before: PlanRecord, after: PlanRecord) -> dict[int, str]:
        """Returns the int8 operators to blame for each problem that is graver than in float, with the reason."""
        old, blamed = _gravest(before), dict[int, str]()
        for number, problem in _gravest(after).items():
            if number in old and _GRAVITY[old[number].severity] >= _GRAVITY[problem.severity]:
                continue
            culprits: Set[int] = {number} if number in self.quantised else self._neighbours(number) & self.quantised
            why = f"In int8: {problem.outcome} [{problem.reasons[0].finding.id}]."
            blamed |= dict.fromkeys(culprits, why)
        return blamed


def _stays_int8(fix: ModelFix) -> bool:
    """Says whether a fix mends int8 operators as such. Where it computes them in float, they are better left so."""
    made = (layer for each in fix.substitutions for part in each.parts for layer in part.chain.layers)
    is_in_float = any(isinstance(layer, layers.Dequantize) for layer in made)
    return fix.applies and fix.error.is_bounded and bool(fix.operators) and not is_in_float


def _is_steep(layer: layers.Layer) -> bool:
    """Says whether one step of an input of an int8 sum or product can move its output by half of that one's range."""
    function = function_of(layer)
    if function not in ("Add", "Sub", "Mul"):
        return False
    first, second = (info.scale for info in layer.sources)
    largest_move = first * second * STEPS if function == "Mul" else max(first, second)
    return largest_move > layer.results[0].scale * STEPS / 2


def _gravest(record: PlanRecord) -> dict[int, Problem]:
    grave = sorted((p for p in record.problems if p.severity in _GRAVITY), key=lambda p: _GRAVITY[p.severity])
    return {number: problem for problem in grave for number in problem.operators}


def _burden(record: PlanRecord) -> list[int]:
    """Counts a plan's troubled operators by severity, the gravest first."""
    return [sum(len(p.places) for p in record.problems if p.severity is kind) for kind in reversed(_GRAVITY)]
