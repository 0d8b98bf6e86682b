"""A model whose precision varies, beside the shapes of its inputs."""

import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from layerscope_engine.base.errors import LayerscopeError, Vocabulary
from layerscope_engine.graph import Model
from layerscope_engine.support import Backend, Target
from layerscope_engine.transforms.variation import Variable

from ..comparing import compare
from ..planning import planned
from ..quantising import ALL_PRECISIONS, FLOAT32, INT8, NEEDS_CALIBRATION, FloatModel, check_has_floats, variant
from .subjects import INVALID, ModelSubject, Row, Shapes, Subject

PRECISION = "precision"


class _Varied(NamedTuple):
    shapes: Shapes
    precision: str


@dataclass(frozen=True)
class _Point:
    resized: Model
    precision: str
    variants: dict[str, Model] = field(default_factory=dict)
    """For each backend that has been judged: the model as it was quantised for that one."""


def _on_shapes(apply: Callable[[Shapes, Any], Shapes], varied: _Varied, value: object) -> _Varied:
    return varied._replace(shapes=apply(varied.shapes, value))


def _with_precision(varied: _Varied, precision: str) -> _Varied:
    return varied._replace(precision=precision)


def _fingerprint(model: Model, calibration: object) -> str:
    """Reads all the data, so that a fault in it is one error at the start."""
    from layerscope_engine.runtime.datasets import samples_of
    from layerscope_engine.runtime.execution import runnable_model

    if isinstance(calibration, Iterator):
        raise LayerscopeError("A sweep reads it many times: give arrays, a list or a file.", "calibration")
    digest = hashlib.sha256()
    for sample in samples_of(runnable_model(model), calibration, "calibration"):
        for values in sample.values():
            digest.update(values.tobytes())
    return digest.hexdigest()


class PrecisionSubject(Subject[_Point]):
    """Each point is resized, and then made as `precision_variants` makes it, for each backend in turn."""

    columns = (*ModelSubject.columns, "file_bytes", "peak_bytes", "difference")
    most_rows, points_per_task = 2_000, 1

    def __init__(self, sizes: ModelSubject, calibration: object) -> None:
        check_has_floats(sizes.model)
        self.sizes, self.name, self.allow, self.calibration = sizes, sizes.name, sizes.allow, calibration
        self.start = _Varied(sizes.start, FLOAT32)
        self.fingerprint = None if calibration is None else _fingerprint(sizes.model, calibration)

    def variables(self) -> Vocabulary[Variable[Any]]:
        known = self.sizes.variables()
        found = {
            name: replace(known[name], apply=functools.partial(_on_shapes, known[name].apply)) for name in known.names
        }
        return Vocabulary(
            known.what, found | {PRECISION: Variable(PRECISION, self._read, _with_precision, general=True)}
        )

    def _read(self, given: object) -> str:
        precision = ALL_PRECISIONS[given]
        if precision == INT8 and self.calibration is None:
            raise LayerscopeError(f"int8 needs `calibration`. {NEEDS_CALIBRATION}")
        return precision

    def identity(self) -> object:
        return {"model": self.sizes.identity(), "calibration": self.fingerprint}

    def settled(self, varied: _Varied) -> _Point:
        return _Point(self.sizes.settled(varied.shapes), varied.precision)

    def judge(self, point: _Point, backends: Sequence[Backend], target: Target) -> list[Row]:
        return [self._row(point, backend, target) for backend in backends]

    def timed(self, point: _Point, backend: Backend) -> Model | None:
        return point.variants.get(backend.name)

    def _row(self, point: _Point, backend: Backend, target: Target) -> Row:
        try:
            original = planned(point.resized, self.sizes.options(backend, target))
            made = variant(FloatModel(original), point.precision, self.calibration, 0, set(), lambda *_: None)
            has_data = self.calibration is not None
            entry = compare([original, made], self.calibration, values=has_data, progress=False).entries[1]
        except LayerscopeError as error:
            return (INVALID, "", str(error), *[None] * (len(self.columns) - 3))
        point.variants[backend.name] = made.model
        return (*self.sizes.row(made.model, made), entry.file_bytes, made.peak_bytes, entry.difference)
