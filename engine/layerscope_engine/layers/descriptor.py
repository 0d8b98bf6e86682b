"""Descriptors: a layer's parameters. A field's annotation says how it is read, checked and edited."""

import functools
import inspect
import operator
from collections.abc import Callable, Mapping
from dataclasses import FrozenInstanceError, dataclass
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Self, dataclass_transform

from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief
from layerscope_engine.tensors import DataType
from layerscope_engine.tensors.values import read_flag, read_integer, read_list, read_real, read_rows

# A plain `int` is unsigned, as most of Arm NN's fields are.
Signed = Annotated[int, "signed"]
OptionalAxis = Annotated[int | None, "optional"]
Counts = Annotated[tuple[int, ...], "counts"]
Offsets = Annotated[tuple[int, ...], "offsets"]
Pairs = Annotated[tuple[tuple[int, int], ...], "pairs"]
Rows = Annotated[tuple[tuple[int, ...], ...], "rows"]


def _rows(value: object) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(map(read_integer, row)) for row in read_rows(value))


def _pairs(value: object) -> tuple[tuple[int, ...], ...]:
    rows = _rows(value)
    if any(len(row) != 2 for row in rows):
        raise LayerscopeError(f"Expected (before, after) pairs such as [[0, 0], [1, 1]], not {brief(value)}.")
    return rows


def _integers(value: object, *, signed: bool) -> tuple[int, ...]:
    return tuple([read_integer(item, signed=signed) for item in read_list([value] if type(value) is int else value)])


_READERS: dict[str, Callable[[Any], Any]] = {
    "bool": read_flag,
    "int": read_integer,
    "float": read_real,
    "signed": functools.partial(read_integer, signed=True),
    "optional": lambda value: None if value is None or not str(value).strip() else read_integer(value, signed=True),
    "counts": functools.partial(_integers, signed=False),
    "offsets": functools.partial(_integers, signed=True),
    "pairs": _pairs,
    "rows": _rows,
}


@dataclass(frozen=True, slots=True)
class Field:
    """One parameter of a descriptor."""

    name: str
    kind: str
    """`choice`, or one of bool, int, float, signed, optional, counts, offsets, pairs and rows."""
    default: Any
    read: Callable[[Any], Any]
    """Turns a value, or text as typed, into the stored form."""
    choices: tuple[StrEnum, ...] = ()


def _field(name: str, annotation: Any, default: Any) -> Field:
    if isinstance(default, DataType):
        return Field(name, "choice", default, DataType.parse, tuple(DataType))
    if isinstance(default, StrEnum):
        names = Vocabulary(annotation.__name__, {member.name: member for member in annotation})
        return Field(name, "choice", default, names.__getitem__, tuple(annotation))
    kind = getattr(annotation, "__metadata__", [annotation.__name__])[0]
    return Field(name, kind, default, _READERS[kind])


class Frozen:
    """A value whose state is its attributes, set once."""

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"A {type(self).__name__} cannot be changed: use .replace({name}=...) for a copy.")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))


@dataclass_transform(kw_only_default=True)
class Descriptor(Frozen):
    """Fields have Arm NN's names in snake_case, and its defaults. The C++ spelling, `m_StrideX`, works too."""

    fields: ClassVar[dict[str, Field]] = {}
    field_names: ClassVar[Vocabulary[Field]]
    _defaults: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        own = {name: _field(name, kind, vars(cls)[name]) for name, kind in inspect.get_annotations(cls).items()}
        inherited = {name: field for base in cls.__bases__ for name, field in getattr(base, "fields", {}).items()}
        cls.fields = inherited | own
        cls.field_names = Vocabulary(f"{cls.__name__} field", cls.fields, {f"m_{n}": f for n, f in cls.fields.items()})
        cls._defaults = {name: field.default for name, field in cls.fields.items()}
        for name in own:
            setattr(cls, "m_" + name.title().replace("_", ""), property(operator.attrgetter(name)))

    def __init__(self, /, **values: Any) -> None:
        self._fill(self._defaults, values)

    def _fill(self, start: dict[str, Any], values: Mapping[str, Any]) -> Self:
        held = vars(self)
        held.update(start)
        for key, value in values.items():
            field = self.fields.get(key) or self.field_names[key]
            try:
                held[field.name] = field.read(value)
            except LayerscopeError as error:
                raise error.within(field.name) from None
        return self

    def replace(self, /, **changes: Any) -> Self:
        return object.__new__(type(self))._fill(vars(self), changes)

    @classmethod
    def from_dict(cls, values: object) -> Self:
        if not isinstance(values, Mapping):
            raise LayerscopeError(f"Expected the descriptor's fields by name, not {brief(values)}.")
        return object.__new__(cls)._fill(cls._defaults, values)

    def to_dict(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in vars(self).items() if value is not None}

    def changed(self) -> dict[str, Any]:
        """The fields that differ from Arm NN's defaults."""
        return {name: value for name, value in vars(self).items() if value != self._defaults[name]}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.changed().items())})"


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, StrEnum) else value


class NullDescriptor(Descriptor):
    """For layers without parameters."""
