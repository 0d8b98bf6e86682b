"""Whether a changed model still computes what the original does."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.progress import Progress
from layerscope_engine.base.wording import counted, listed
from layerscope_engine.graph import Model

from ..parallel.progress import reporting
from ..render.components import notebook_output
from ..render.verification import verification_html, verification_text
from .planning import Plan, model_of

if TYPE_CHECKING:
    import pandas as pd

    from layerscope_engine.runtime.datasets import Sample
    from layerscope_engine.runtime.differences import Differences, OutputDifference

SAMPLES = 8
"""How many of the user's samples two models are compared on."""
FLOAT_TOLERANCE = 0.01
QUANTISED_TOLERANCE = 0.1
"""A quantised layer turns any change before it into whole steps, and later layers magnify those."""
_NEGLIGIBLE = 1e-6
"""An output that is all but zero can differ by a large share of itself."""


@dataclass(frozen=True, repr=False)
class Verification:
    """How far each output of a changed model is from the original's. It is true if all are within the tolerance."""

    differences: "Differences"
    tolerance: float
    notes: tuple[str, ...]

    def is_within(self, output: "OutputDifference") -> bool:
        return output.difference <= self.tolerance or output.largest <= 1.001 * output.step + _NEGLIGIBLE

    @property
    def passed(self) -> bool:
        return all(map(self.is_within, self.differences.outputs))

    def __bool__(self) -> bool:
        return self.passed

    @property
    def headline(self) -> str:
        outputs, allowed = self.differences.outputs, f"the tolerance of {self.tolerance:g}"
        if past := [output for output in outputs if not self.is_within(output)]:
            moves = listed([f"{output.name} by {output.difference:.2g}" for output in past], most=3)
            return f"The values differ past {allowed}: {moves}."
        worst = max((output.difference for output in outputs), default=0)
        if not worst:
            return f"The values are the same, in {counted(len(outputs), 'output')}."
        within = allowed if worst <= self.tolerance else f"{allowed} or one step of their type"
        return f"The values agree: they differ by {worst:.2g} at most, within {within}."

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A row for each of the original's outputs."""
        rows = []
        for output in self.differences.outputs:
            row = {"output": output.name, "difference": output.difference, "largest": output.largest}
            node = output.strays_at
            layer = node and (node.outputs[0] if node.name in ("", node.layer.kind) else node.name)
            rows.append(
                row | {"within": self.is_within(output), "strays_at": layer, "operator": node and node.operator}
            )
        return rows

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each output, with the name and the operator of the first layer before it that strays."""
        import pandas as pd

        columns = ["output", "difference", "largest", "within", "strays_at", "operator"]
        return pd.DataFrame(self.rows, columns=columns).astype({"operator": "Int64"})

    @property
    def layers(self) -> "pd.DataFrame":
        """The difference after each of the original's layers whose result the changed model has too."""
        import pandas as pd

        found = self.differences.layers.items()
        rows = [(node.operator, node.name, node.operator_type or node.layer.kind, moved) for node, moved in found]
        return pd.DataFrame(rows, columns=["operator", "name", "type", "difference"]).astype({"operator": "Int64"})

    def to_dict(self) -> dict[str, Any]:
        """Returns it for JSON, where a difference that is not finite is null."""
        outputs = [{key: None if value == math.inf else value for key, value in row.items()} for row in self.rows]
        summary = {"headline": self.headline, "passed": self.passed, "tolerance": self.tolerance}
        return summary | {"outputs": outputs, "notes": list(self.notes)}

    def __repr__(self) -> str:
        return verification_text(self)

    def _repr_html_(self) -> str:
        return notebook_output(verification_html(self))


def checked_tolerance(tolerance: object) -> float:
    """Returns a user's tolerance as a number, or raises."""
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not float(tolerance) >= 0:
        raise LayerscopeError(f"Expected a number from 0, such as 0.01, not {brief(tolerance)}.", "tolerance")
    return float(tolerance)


def _default_tolerance(*models: Model) -> float:
    computed = (model.tensors[name] for model in models for node in model.nodes for name in node.outputs)
    return QUANTISED_TOLERANCE if any(info.dtype.is_quantised for info in computed) else FLOAT_TOLERANCE


def as_computed(subject: object) -> Model:
    """Returns a subject's model. That of a plan with `reduce_fp32_to_fp16` rounds its values as Arm NN then would."""
    from layerscope_engine.runtime.fallbacks import engine_plan
    from layerscope_engine.runtime.float16 import reduced_as_planned

    if isinstance(subject, Plan) and subject.options.reduce_fp32_to_fp16:
        return reduced_as_planned(subject.model, engine_plan(subject.model, subject.options.preferred, subject.options))
    return model_of(subject)


def given_samples(model: Model, inputs: object) -> "list[Sample]":
    """Reads the first samples of the user's inputs. Each may leave inputs out, and with no inputs there is none."""
    from layerscope_engine.runtime.datasets import is_random, samples_of
    from layerscope_engine.runtime.execution import runnable_model

    if inputs is None or is_random(inputs) or (isinstance(inputs, Mapping) and not inputs):
        return []
    if isinstance(inputs, list | tuple) and len(inputs) == len(model.inputs) > 1 and not isinstance(inputs[0], Mapping):
        inputs = dict(zip(model.inputs, inputs, strict=True))
    return list(itertools.islice(samples_of(runnable_model(model), inputs, "inputs", strict=False), SAMPLES))


def _worst(each: Sequence[Verification]) -> Verification:
    """Joins the results on several samples: every output and every layer has its worst."""
    first, runs = each[0], [checked.differences for checked in each]
    outputs = tuple(
        max(found, key=lambda output: (not first.is_within(output), output.difference))
        for found in zip(*(run.outputs for run in runs), strict=True)
    )
    layers = {node: max(run.layers.get(node, 0) for run in runs) for node in first.differences.layers}
    notes = [f"Each figure is the worst of {len(each)} samples."] if len(each) > 1 else []
    notes += dict.fromkeys(note for checked in each for note in checked.notes)
    return Verification(replace(first.differences, outputs=outputs, layers=layers), first.tolerance, tuple(notes))


def verify(
    original: object,
    changed: object,
    inputs: object = None,
    *,
    tolerance: float | None = None,
    seed: int = 0,
    channels_last: bool = False,
    progress: Progress | bool = True,
) -> Verification:
    """Runs two models on the same inputs, and says how far their outputs differ and which layer strays first.

    Both run on the engine's plain kernels, which compute what a model means.

    Args:
        original: A Model, a plan, or anything that `load` takes.
        changed: A fixed, converted or quantised copy, with the same sizes. A plan's `reduce_fp32_to_fp16` counts.
        inputs: The original's, as for `run`, or many samples of them, as for `quantize`. The first eight are used.
            Inputs that are left out are drawn from `seed`.
        tolerance: The difference allowed, as a share of an output's norm (default: 0.01, or 0.1 if quantised).
        seed: For the random inputs.
        channels_last: Says that the copy's inputs and outputs were turned to NHWC, where their shapes do not show it.
        progress: False hides the bar. A function is told the work done, the total and a label.
    """
    from layerscope_engine.runtime.differences import comparable, differences
    from layerscope_engine.runtime.execution import checked_seed, runnable_model
    from layerscope_engine.runtime.inputs import read_inputs

    loaded = runnable_model(model_of(original))
    before, prepared = comparable(loaded)
    after = comparable(as_computed(changed))[0]
    allowed = _default_tolerance(before, after) if tolerance is None else checked_tolerance(tolerance)
    each = []
    with reporting(progress) as tick:
        for given in given_samples(loaded, inputs) or [{}]:
            arrays = read_inputs(before, given, fill_seed=checked_seed(seed))
            found = differences(before, after, arrays, tick, channels_last=channels_last)
            drawn = [name for name in before.inputs if name not in given]
            which = listed(drawn) if given else "the inputs"
            note = f"The values of {which} were random, from seed {seed}. Your own data can differ more."
            each.append(Verification(found, allowed, (*([note] if drawn else []), *prepared, *found.notes)))
    return _worst(each)
