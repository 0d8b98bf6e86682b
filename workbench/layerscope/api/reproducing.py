"""One layer, to attach to a bug report in place of a model that cannot be shared."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, printable
from layerscope_engine.base.file_kinds import REPRODUCER_DESCRIPTION, Kind
from layerscope_engine.base.files import PathLike, expanded, wrap
from layerscope_engine.base.wording import listed
from layerscope_engine.base.writing import check_writable, write_file
from layerscope_engine.formats.layer_json import LAYER_FORMAT_VERSION
from layerscope_engine.formats.tflite import File, TfLiteSource, lower, to_bytes
from layerscope_engine.layers import Layer, StandIn
from layerscope_engine.support import PLUMBING
from layerscope_engine.tensors.values import read_integer
from layerscope_engine.transforms.reproducers import excerpt, file_with, stand_in, verdicts_of

from .planning import Plan, plan_of, planned


@dataclass(frozen=True, repr=False)
class Reproducer:
    """Shapes, types, quantisation and options, with no weights and no names."""

    layer: Layer
    tflite: bytes | None
    """A file of this one operator, with made-up weights."""
    why_no_tflite: str = ""
    originals: tuple[Path, ...] = ()
    """The files that `save` must leave alone."""

    def to_dict(self) -> dict[str, Any]:
        """What `load_layer` reads, with the verdicts that it is expected to get."""
        return wrap("layer", LAYER_FORMAT_VERSION, {**self.layer.to_dict(), "verdicts": verdicts_of(self.layer)})

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def save(self, path: PathLike) -> list[Path]:
        """Writes a .json or a .tflite file or, for a name with neither ending, each that there is."""
        given = expanded(path)
        suffix = given.suffix.casefold()
        if suffix == ".tflite" and not self.tflite:
            raise LayerscopeError(f"This reproducer has no .tflite form; save it as .json. {self.why_no_tflite}")
        forms = {".json": (self.to_json().encode(), Kind.LAYER_REPRODUCER)}
        if self.tflite:
            forms[".tflite"] = self.tflite, Kind.TFLITE_REPRODUCER
        named = suffix in forms
        files = {given: forms[suffix]} if named else {Path(f"{given}{ending}"): form for ending, form in forms.items()}
        for file, (_, kind) in files.items():
            check_writable(file, kind, inputs=self.originals, named=named)
        return [
            write_file(file, data, kind, inputs=self.originals, named=named) for file, (data, kind) in files.items()
        ]

    def __repr__(self) -> str:
        statuses = ", ".join(f"{column} {status}" for column, (status, *_) in verdicts_of(self.layer).items())
        forms = (
            f"JSON, and a .tflite of {len(self.tflite):,} bytes." if self.tflite else f"JSON only. {self.why_no_tflite}"
        )
        return f"Reproducer of {self.layer}\nVerdicts: {statuses}\nForms: {printable(forms)}"


def _chosen(made: Plan, operator: object) -> int:
    if operator is None:
        troubled = [number for problem in made.problems for number in problem.operators]
        if not troubled:
            raise LayerscopeError(f"No operator of {made.name} has a problem. Say which one to reproduce.", "operator")
        return troubled[0]
    try:
        return read_integer(operator)
    except LayerscopeError as error:
        raise error.within("operator") from None


def _record_of(made: Plan, number: int) -> tuple[File, int] | None:
    """Returns the .tflite file that holds a plan's model, and the position of an operator in it."""
    if not isinstance(made.model.source, TfLiteSource):
        return None
    file, numbers = made.model.source.exported(made.model)
    return (file, numbers.index(number)) if numbers.count(number) == 1 else None


def _layer_of(made: Plan, number: int) -> Layer:
    """Of the layers that an operator becomes: the one with a problem, or else the first that does work."""
    troubled = {problem.layer for problem in made.problems if number in problem.operators}
    kept = [p.layer for p in made.layers if p.operator == number and p.kind not in PLUMBING]
    found = kept or [node.layer for node in made.model.nodes if node.operator == number]
    if not found and (record := _record_of(made, number)):
        return stand_in(*record)
    if not found:
        known = sorted({node.operator for node in made.model.nodes if node.operator is not None})
        raise LayerscopeError(f"{made.name} has no layer of operator {number}. It has {listed(known)}.", "operator")
    return min(found, key=lambda layer: (layer.kind not in troubled, layer.kind == "Reshape"))


def _rules_broken(made: Plan, number: int) -> set[str]:
    return {why.finding.id for problem in made.problems if number in problem.operators for why in problem.reasons}


def _file_of(layer: Layer, made: Plan | None, number: int | None) -> File:
    """The operator as its file has it, provided that it has the same problems alone. Else the layer, written anew."""
    if made and number is not None and (record := _record_of(made, number)):
        file = excerpt(*record)
        alone = planned(lower(file), made.options)
        if _rules_broken(alone, len(file.subgraphs[0].operators) - 1) == _rules_broken(made, number):
            return file
    if isinstance(layer, StandIn):
        raise LayerscopeError("Arm NN has no layer for this operator.")
    return file_with(layer)


def _originals(subject: object, made: Plan | None) -> tuple[Path, ...]:
    source = made and made.model.source
    if isinstance(source, TfLiteSource) and source.file.origin:
        return (source.file.origin.path,)
    return (Path(subject).expanduser(),) if isinstance(subject, str | Path) else ()


def reproducer(subject: object, operator: int | None = None, **options: Any) -> Reproducer:
    """Makes a reproducer: one layer with its verdicts, and none of the model's weights or names.

    Args:
        subject: A layer, a plan, or anything that `plan` takes.
        operator: The index of the model's operator to reproduce; by default, that of the plan's first problem.
        options: As for `plan`.
    """
    made, number = None, None
    if isinstance(subject, Layer):
        if operator is not None or options:
            raise LayerscopeError("A single layer has no operator or option to choose.")
        layer = subject
    else:
        made = plan_of(subject, **options)
        if [node.operator for node in made.model.nodes] == [None]:
            layer = made.model.nodes[0].layer
        else:
            layer = _layer_of(made, number := _chosen(made, operator))
    try:
        file = replace(_file_of(layer, made, number), description=REPRODUCER_DESCRIPTION)
        return Reproducer(layer, to_bytes(file), "", _originals(subject, made))
    except LayerscopeError as error:
        return Reproducer(layer, None, str(error), _originals(subject, made))
