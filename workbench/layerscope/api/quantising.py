"""A float model in int8 or in Float16."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError, Vocabulary
from layerscope_engine.base.progress import Progress
from layerscope_engine.base.wording import counted, listed
from layerscope_engine.graph import Model
from layerscope_engine.layers import BatchMatMul, Dequantize, Quantize
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.support import Outcome
from layerscope_engine.tensors import F16, F32, QS8, QU8, DataType
from layerscope_engine.transforms.precision.calibrated import Calibrated
from layerscope_engine.transforms.precision.choosing import Choice, chosen
from layerscope_engine.transforms.precision.float16 import with_float16_weights
from layerscope_engine.transforms.precision.origins import Origins
from layerscope_engine.transforms.precision.preparing import without_constant_divisions

from ..parallel.progress import reporting
from .fixing import repair
from .planning import Plan, plan_of, planned
from .saving import planned_as_tflite

if TYPE_CHECKING:
    from layerscope_engine.runtime.datasets import Sample

FLOAT32, FLOAT16, INT8 = "float32", "float16", "int8"
_HALF, _SINGLE = dict.fromkeys(["fp16", "f16", "half"], FLOAT16), dict.fromkeys(["fp32", "f32", "float"], FLOAT32)
PRECISIONS = Vocabulary("precision", {INT8: INT8, FLOAT16: FLOAT16}, _HALF)
ALL_PRECISIONS = Vocabulary("precision", {name: name for name in (FLOAT32, FLOAT16, INT8)}, _HALF | _SINGLE)
_END_TYPES = Vocabulary("type for inputs and outputs", {"float": F32, "int8": QS8, "uint8": QU8}, {FLOAT32: F32})
NEEDS_CALIBRATION = (
    "It takes samples of real inputs, a hundred or so, to learn each tensor's range. "
    "To see only the verdict, the size and the speed, ask for 'random'."
)
_ASKED = "You asked for that."

Layers = Iterable[int | str] | int | str


def has_floats(model: Model) -> bool:
    """Says whether any layer computes in float, beyond converting to and from quantised values."""
    computing = (layer for layer in model.layers if not isinstance(layer, Quantize | Dequantize))
    return any(info.dtype.is_float for layer in computing for info in layer.sources[:1])


def check_has_floats(model: Model) -> None:
    """Refuses a model that is quantised already."""
    if not has_floats(model):
        raise LayerscopeError(f"{model.name} has no float layer to quantise. Start from the float model.")


class FloatModel:
    """A user's model, converted and repaired for Arm NN while it is still float.

    Args:
        original: The plan of the user's model, whose options say where it is to run.
    """

    def __init__(self, original: Plan) -> None:
        self.original = model = original.model
        check_has_floats(model)
        repaired = repair(planned_as_tflite(model, original.options))[0]
        self.options = repaired.options
        self.model = repaired.model.source.read_back(repaired.model)
        self.origins = Origins(model, self.model)

    def operators(self, keep_float: Layers) -> set[int]:
        return self.origins.derived_operators(keep_float, "keep_float")

    def samples(self, calibration: object, seed: int) -> Iterator["Sample"]:
        """Yields the calibration samples, for those of the user's inputs that the repaired model still has."""
        from layerscope_engine.runtime.datasets import samples_of
        from layerscope_engine.runtime.execution import checked_seed, runnable_model

        if calibration is None:
            raise LayerscopeError(NEEDS_CALIBRATION, "calibration")
        infos = {name: self.model.tensors[name] for name in self.original.inputs if name in self.model.inputs}
        for sample in samples_of(runnable_model(self.original), calibration, "calibration", checked_seed(seed)):
            yield {name: _stored(sample[name], info.dtype).reshape(info.shape) for name, info in infos.items()}

    def calibrated(self, samples: Iterable["Sample"], tick: Progress) -> Calibrated:
        from layerscope_engine.runtime.calibration import observe

        def counting() -> Iterator["Sample"]:
            for number, sample in enumerate(samples, 1):
                tick(number, number + 1, f"Calibrating on sample {number:,}")
                yield sample

        added = [name for name in self.model.inputs if name not in self.original.inputs]
        state = dict(zip(added, [n for n in self.model.outputs if n not in self.original.outputs], strict=False))
        state = {name: out for name, out in state.items() if self.model.tensors[name] == self.model.tensors[out]}
        model = without_constant_divisions(self.model)
        return Calibrated(model, observe(model, counting(), state), self.options)

    def in_float16(self, kept: set[int]) -> Model:
        edited, unfit = with_float16_weights(self.model, kept)
        count = len(edited.nodes) - len(self.model.nodes)
        said = [f"Store {counted(count, 'constant')} in Float16." if count else "No large constant is left in Float32."]
        said += self._kept_sentences(dict.fromkeys(kept, _ASKED))
        said += [f"Keep {listed(unfit, most=3)} in Float32: Float16 cannot hold such numbers."] if unfit else []
        return replace(edited.source.read_back(edited), changes=(*self.model.changes, *said))

    def in_int8(self, calibration: object, seed: int, kept: set[int], end_type: DataType, tick: Progress) -> Model:
        from layerscope_engine.runtime.datasets import is_random

        calibrated = self.calibrated(self.samples(calibration, seed), tick)
        tick(0, 1, "Choosing the layers")
        choice = chosen(calibrated, dict.fromkeys(kept, _ASKED), None if end_type is F32 else end_type)
        if not choice.quantised:
            reasons = " ".join(dict.fromkeys(choice.kept.values()))
            raise LayerscopeError(f"No layer of {self.original.name} can be computed in int8. {reasons}")
        said = [self._int8_sentence(choice, calibrated.statistics.samples, is_random(calibration))]
        said += [f"So that Arm NN runs it rightly: {fix}" for fix in choice.fixes] + self._kept_sentences(choice.kept)
        if end_type is not F32:
            said += _end_sentences(choice.model)
        return replace(choice.model, changes=(*self.model.changes, *said))

    def _int8_sentence(self, choice: Choice, samples: int, is_random: bool) -> str:
        data = "random data, so that its values mean nothing" if is_random else counted(samples, "sample")
        return f"Quantise {counted(len(choice.quantised), 'operator')} to int8, calibrated on {data}."

    def _kept_sentences(self, kept: Mapping[int, str]) -> list[str]:
        groups: dict[str, set[int]] = defaultdict(set)
        for number, why in kept.items():
            groups[why].update([self.origins.of[number]] if number in self.origins.of else [])
        sentences = []
        for why, numbers in groups.items():
            kinds = listed(list(dict.fromkeys(map(self.origins.kind, sorted(numbers)))), most=3)
            where = f"{kinds} (the original's operator{'s' * (len(numbers) > 1)} {listed(sorted(numbers))})"
            sentences.append(f"Keep {where if numbers else 'what a fix has added'} in float. {why}")
        return sentences


def _stored(values: Any, dtype: DataType) -> Any:
    """Conversion narrows 64-bit integers, and a fix declares Booleans as bytes."""
    return values if values.dtype.kind == "c" else values.astype(dtype.storage, copy=False)


def _end_sentences(model: Model) -> list[str]:
    return [f"Declare {name} as {model.tensors[name]}." for name in model.inputs + model.outputs]


def quantize(
    model: object,
    precision: str = INT8,
    calibration: object = None,
    *,
    keep_float: Layers = (),
    io: str = "float",
    seed: int = 0,
    progress: Progress | bool = True,
    **options: Any,
) -> Model:
    """Returns a copy of a float model in int8, or with Float16 weights, as a .tflite file would hold it.

    The copy is converted and repaired first. Its `changes` say which layers stay float, and why.

    Args:
        model: A Model, a plan, or anything that `load` takes.
        precision: "int8" or "float16".
        calibration: For int8, samples of the inputs: arrays, an iterable, a .npy or .npz file, a folder, or "random".
        keep_float: Layers to leave in float: operators' numbers, layers' names, or types such as "SOFTMAX".
        io: For int8, the type of the inputs and outputs that were float: "float", "int8" or "uint8".
        seed: For the random calibration data.
        progress: False hides the bar. A function is told the work done, the total and a label.
        **options: Those of `plan`, which say where the copy is to run. A plan keeps its own but for those given.
    """
    wanted, end_type = PRECISIONS[precision], _END_TYPES[io]
    if wanted == FLOAT16 and end_type is not F32:
        raise LayerscopeError("Only an int8 model can have integer inputs and outputs.", "io")
    floating = FloatModel(plan_of(model, **options))
    kept = floating.operators(keep_float)
    if wanted == FLOAT16:
        return floating.in_float16(kept)
    with reporting(progress) as tick:
        return floating.in_int8(calibration, seed, kept, end_type, tick)


def _float16_plan(model: Model, floating: FloatModel) -> Plan:
    """Plans a model with `reduce_fp32_to_fp16` where its heavy layers then run in Float16, and nothing gets worse."""
    plain, reduced = (planned(model, replace(floating.options, reduce_fp32_to_fp16=on)) for on in (False, True))
    gains = any(
        isinstance(made.layer, Weighted | BatchMatMul) and made.layer.results[0].dtype is F16 for made in reduced.layers
    )
    gravity = list(Outcome).index
    return reduced if gains and gravity(reduced.result) <= gravity(plain.result) else plain


def variant(
    floating: FloatModel, precision: str, calibration: object, seed: int, kept: set[int], tick: Progress
) -> Plan:
    """Plans a model in one of `ALL_PRECISIONS`, as it would be deployed."""
    if precision == FLOAT16:
        return _float16_plan(floating.in_float16(kept), floating)
    model = floating.in_int8(calibration, seed, kept, F32, tick) if precision == INT8 else floating.model
    return planned(model, replace(floating.options, reduce_fp32_to_fp16=False))


def precision_variants(
    model: object,
    calibration: object = None,
    *,
    keep_float: Layers = (),
    seed: int = 0,
    progress: Progress | bool = True,
    **options: Any,
) -> dict[str, Plan]:
    """Returns the plans of a float model in "float32", "float16" and "int8", for `compare`.

    All three are converted and repaired. The Float16 one has `reduce_fp32_to_fp16` where the target gains by that.

    Args:
        model: A Model, a plan, or anything that `load` takes.
        calibration: Samples of the inputs, as for `quantize`.
        keep_float: As for `quantize`.
        seed: For the random calibration data.
        progress: False hides the bar. A function is told the work done, the total and a label.
        **options: Those of `plan`. A plan keeps its own but for those given.
    """
    floating = FloatModel(plan_of(model, **options))
    kept = floating.operators(keep_float)
    with reporting(progress) as tick:
        return {name: variant(floating, name, calibration, seed, kept, tick) for name in ALL_PRECISIONS.names}
