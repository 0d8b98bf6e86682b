"""The driver's answers as DataFrames, with what happens to the accepted operations when the model is prepared."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING

from layerscope_engine.armnn import optimiser
from layerscope_engine.armnn.routes.nnapi.driver import Answer
from layerscope_engine.armnn.routes.nnapi.policies import SUPPORT_LIBRARY, policy_of
from layerscope_engine.base.errors import Vocabulary
from layerscope_engine.formats.nnapi import ARMNN_TYPES, SIGNATURES, sample, sample_types
from layerscope_engine.support import (
    DEFAULT_BACKENDS,
    DEFAULT_TARGET,
    PLUMBING,
    Backend,
    Gate,
    PlannedLayer,
    PlanOptions,
    Problem,
    Severity,
    Status,
    Target,
    backend_of,
    backends_of,
    target_of,
)
from layerscope_engine.support.rules import CRASHES
from layerscope_engine.tensors.values import read_flag

from ..tables.grids import Backends
from .answering import answers
from .saving import nnapi_model

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, slots=True)
class Outcome:
    """A row of the table."""

    type: str
    supported: bool
    status: str
    layers: str
    backend: str | None
    computes_in: str | None
    whose: str | None
    reason: str
    warnings: str


def _layers_text(answer: Answer) -> str:
    counts = Counter(layer.kind for layer in answer.layers)
    return ", ".join(kind if count == 1 else f"{kind} × {count:,}" for kind, count in counts.items())


def _reasons_text(problems: Sequence[Problem]) -> str:
    return " ".join(dict.fromkeys(str(reason) for problem in problems for reason in problem.reasons))


def _refused(answer: Answer) -> Outcome:
    crashes = any(refusal.finding.effect is CRASHES for refusal in answer.refusals)
    status = Status.CRASHES if crashes else Status.UNSUPPORTED
    return Outcome(
        answer.kind, False, status.value, _layers_text(answer), None, None, answer.whose, str(answer.reason), ""
    )


def _accepted(answer: Answer, planned: Sequence[PlannedLayer], problems: Sequence[Problem]) -> Outcome:
    severities = {problem.severity for problem in problems}
    if severities & {Severity.FAILS, Severity.FAILS_TO_RUN}:
        status = Status.FAILS_AT_LOAD
    elif Severity.WRONG_VALUES in severities:
        status = Status.WRONG_VALUES
    else:
        status = Status.VIA_FP32 if Severity.CONVERTS in severities else Status.NATIVE
    working = [made for made in planned if made.kind not in PLUMBING and not made.kind.startswith("Convert")]
    backends = dict.fromkeys([made.backend for made in working if made.backend] or answer.backends)
    layers = [made.layer for made in working] or answer.layers
    types = dict.fromkeys((layer.results if layer.kind == "Fill" else layer.sources)[0].dtype for layer in layers)
    reason = _reasons_text([problem for problem in problems if problem.severity is not Severity.WARNS])
    warnings = _reasons_text([problem for problem in problems if problem.gate is Gate.VALUES])
    return Outcome(
        answer.kind, True, status.value, _layers_text(answer), ", ".join(backends), ", ".join(types), None, reason,
        warnings,
    )  # fmt: skip


def _outcomes(given: object, backends: Backends, hal: str, target: Target | str, relaxed: bool | None) -> list[Outcome]:
    model, graph = nnapi_model(given)
    judges = backends_of(backends)
    said = answers(model, judges, hal=hal, target=target)
    planned: dict[int, list[PlannedLayer]] = defaultdict(list)
    problems: dict[int, list[Problem]] = defaultdict(list)
    if any(answer.supported for answer in said):
        halves = graph.relaxed if relaxed is None else read_flag(relaxed)
        options = PlanOptions.of(judges, target=target, route=policy_of(hal).route, reduce_fp32_to_fp16=halves)
        plan = optimiser.plan(model, options)
        for made in plan.layers:
            for index in made.operators:
                planned[index].append(made)
        for problem in plan.problems:
            for index in problem.operators:
                problems[index].append(problem)
    return [_accepted(a, planned[a.index], problems[a.index]) if a.supported else _refused(a) for a in said]


def _captioned(frame: "pd.DataFrame", what: str, hal: str, target: Target | str) -> "pd.DataFrame":
    policy, target = policy_of(hal), target_of(target)
    frame.attrs |= {"target": target.name, "hal": policy.hal, "caption": f"{policy.title}: {what} on {target}"}
    return frame


def operation_table(
    model: object,
    backends: Backends = DEFAULT_BACKENDS,
    *,
    hal: str = SUPPORT_LIBRARY,
    target: Target | str = DEFAULT_TARGET,
    relaxed: bool | None = None,
) -> "pd.DataFrame":
    """Returns the answers of `supported_operations` with their reasons, in a row for each operation.

    `whose` is "converter" or "backend" for an unsupported operation. For a supported one, `reason` says why it is not
    on the first backend, or not native.

    Args:
        model: An NNAPI model, its dictionary or .json path, or a Builder.
        backends: The driver's backends, in order of preference.
        hal: "1.2", "1.3" or "support-library".
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        relaxed: Whether Float32 is computed in Float16. Left out, it is the model's own flag.
    """
    import pandas as pd

    model, _ = nnapi_model(model)
    rows = map(asdict, _outcomes(model, backends, hal, target, relaxed))
    frame = pd.DataFrame(rows, columns=[field.name for field in fields(Outcome)]).rename_axis("operation")
    return _captioned(frame, model.name, hal, target)


_VALUES: Vocabulary[Callable[[Outcome], str | bool]] = Vocabulary(
    "kind of values",
    {
        "status": lambda outcome: outcome.status,
        "supported": lambda outcome: outcome.supported,
        "runs": lambda outcome: outcome.status in (Status.NATIVE, Status.VIA_FP32),
        "reasons": lambda outcome: outcome.reason,
        "warnings": lambda outcome: outcome.warnings,
    },
)


def operation_matrix(
    backend: Backend | str,
    *,
    hal: str = SUPPORT_LIBRARY,
    target: Target | str = DEFAULT_TARGET,
    values: str = "status",
    relaxed: bool = False,
) -> "pd.DataFrame":
    """Returns a table of NNAPI operations × operand types for a backend.

    A cell judges one typical operation, `sample(operation, type)`. Where NNAPI does not define an operation for a type,
    the cell is "" or NA.

    Args:
        backend: The backend to ask.
        hal: "1.2", "1.3" or "support-library".
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        values: What a cell holds: "status", "supported" or "runs" (booleans), "reasons" or "warnings".
        relaxed: Whether Float32 is computed in Float16.
    """
    import pandas as pd

    cell, judge, flags = (
        _VALUES[values],
        backend_of(backend),
        _VALUES[values] in (_VALUES["supported"], _VALUES["runs"]),
    )
    rows = {
        kind: [
            cell(_outcomes(sample(kind, type), [judge], hal, target, relaxed)[0])
            if type in sample_types(kind)
            else (None if flags else "")
            for type in ARMNN_TYPES
        ]
        for kind in sorted(SIGNATURES)
    }
    columns = [type.removeprefix("TENSOR_") for type in ARMNN_TYPES]
    frame = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="operation"), columns)
    return _captioned(frame.astype("boolean") if flags else frame, judge.name, hal, target)
