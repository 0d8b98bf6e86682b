"""Layer: one Arm NN layer with its tensors and descriptor. Subclassing it declares a layer type."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self, dataclass_transform

from layerscope_engine.base.errors import LayerscopeError, ShapeError, Vocabulary, brief, words
from layerscope_engine.tensors import F32, UNKNOWN, DataType, Shape, TensorInfo

from .descriptor import Descriptor, Frozen, NullDescriptor

Held = TensorInfo | tuple[TensorInfo, ...] | None
LayerFamily = Literal["elementwise", "movement", "recurrent", "spatial", "statistics", "structure", "weighted"]


@dataclass(frozen=True, slots=True)
class Slot:
    """A named tensor of a layer type."""

    role: Literal["operand", "member", "result"]
    """An operand arrives over a connection; a member is a constant that the layer itself holds."""
    optional: bool = False
    many: bool = False
    name: str = ""


def operand(*, optional: bool = False, many: bool = False) -> Any:
    return Slot("operand", optional, many)


def member(*, optional: bool = False) -> Any:
    return Slot("member", optional)


def result(*, many: bool = False) -> Any:
    return Slot("result", many=many)


LAYER_TYPES: dict[str, type["Layer"]] = {}
"""The catalogue, by Arm NN's name for each type."""

_CASE_KEYS = words("key", ["layer", "tensors", "descriptor"])
_OPEN_SIZES = (5040, 10080)  # Two trial sizes for an unknown dimension, each divisible by any usual block or stride.


@dataclass_transform(kw_only_default=True)
class Layer(Frozen):
    """Call a layer type with its tensors, by name or in order, and a `descriptor` or its fields.

    An output that is left out is inferred. So is its shape where only a data type, or a TensorInfo whose shape is
    `None`, is given. Descriptor fields that follow from the tensors, such as `bias_enabled`, are filled in.
    Tensors that contradict each other are accepted: judging them is the job of `support`.
    """

    descriptor: Descriptor = NullDescriptor()

    kind: ClassVar[str]
    """Arm NN's name for the type."""
    family: ClassVar[LayerFamily]
    """Declared as a keyword of the class, or inherited."""
    slots: ClassVar[dict[str, Slot]] = {}
    """In the order that Arm NN's support check takes them."""
    descriptor_type: ClassVar[type[Descriptor]] = NullDescriptor
    source_slots: ClassVar[tuple[Slot, ...]]
    result_slots: ClassVar[tuple[Slot, ...]]
    _slot_names: ClassVar[Vocabulary[Slot]]

    # Traits: what is true of a type's meaning, whichever backend runs it.

    moves_values: ClassVar[bool] = False
    """It does no arithmetic: each output value is one of the input's, or padding. It may still requantise."""
    copies_stored_values: ClassVar[bool] = False
    """It moves values without decoding them, whatever quantisation the output declares. Implies `moves_values`."""
    is_pointwise: ClassVar[bool] = False
    """Each output value follows from the input values at the same position, after any broadcasting."""
    broadcasts: ClassVar[bool] = False
    """Its two operands are broadcast against each other, as in numpy."""
    converts: ClassVar[bool] = False
    """All that it does is to change the data type or the quantisation."""
    takes_indices: ClassVar[bool] = False
    """Its `input1` holds positions or axes, not data."""

    def __init_subclass__(cls, *, family: LayerFamily | None = None, abstract: bool = False) -> None:
        own = {name: replace(slot, name=name) for name, slot in vars(cls).items() if isinstance(slot, Slot)}
        cls.slots = {n: slot for base in cls.__bases__ for n, slot in getattr(base, "slots", {}).items()} | own
        cls.source_slots = tuple(slot for slot in cls.slots.values() if slot.role != "result")
        cls.result_slots = tuple(slot for slot in cls.slots.values() if slot.role == "result")
        cls.descriptor_type = inspect.get_annotations(cls).get("descriptor", cls.descriptor_type)
        cls.kind = cls.__name__
        if family:
            cls.family = family
        if cls.copies_stored_values:
            cls.moves_values = True
        cls._slot_names = Vocabulary(f"{cls.kind} tensor", cls.slots)
        if not abstract:
            LAYER_TYPES[cls.kind] = cls

    def __init__(self, /, *sources: Any, descriptor: Descriptor | None = None, **named: Any) -> None:
        if len(sources) > len(self.source_slots):
            raise LayerscopeError(f"{self.kind} takes {', '.join(s.name for s in self.source_slots) or 'no input'}.")
        tensors = {slot.name: held for slot, held in zip(self.source_slots, sources, strict=False)}
        fields = {}
        for key, value in named.items():
            slot = self.slots.get(key) or self._slot_names.get(key)
            if slot and slot.name in tensors:
                raise LayerscopeError("It was given twice.", slot.name)
            if slot:
                tensors[slot.name] = value
            elif self.descriptor_type.field_names.get(key):
                fields[key] = value
            else:
                words(f"{self.kind} argument", [*self.slots, "descriptor", *self.descriptor_type.fields])[key]
        self._fill(tensors, self._read_descriptor(descriptor).replace(**fields))
        vars(self)["descriptor"] = self._completed_descriptor()
        self._infer_results(open_shapes=True)

    @classmethod
    def exactly(cls, tensors: Mapping[str, Any], descriptor: Descriptor | Mapping[str, Any] | None = None) -> Self:
        """The layer just as given, with its descriptor untouched. Only outputs that are left out are inferred."""
        layer = object.__new__(cls)
        layer._fill(
            {cls._slot_names[name].name: held for name, held in tensors.items()}, cls._read_descriptor(descriptor)
        )
        layer._infer_results(open_shapes=False)
        return layer

    @classmethod
    def _read_descriptor(cls, given: object) -> Descriptor:
        if isinstance(given, cls.descriptor_type):
            return given
        if isinstance(given, Descriptor):
            raise LayerscopeError(f"{cls.kind} takes a {cls.descriptor_type.__name__}, not a {type(given).__name__}.")
        try:
            return cls.descriptor_type.from_dict({} if given is None else given)
        except LayerscopeError as error:
            raise error.within("descriptor") from None

    def _fill(self, tensors: Mapping[str, Any], descriptor: Descriptor, only: Iterable[str] | None = None) -> None:
        held = vars(self)
        for name in self.slots if only is None else only:
            slot, given = self.slots[name], tensors.get(name)
            if given is None and not slot.optional and slot.role != "result":
                raise LayerscopeError(f"{self.kind} needs this tensor.", name)
            try:
                held[name] = None if given is None else _read_slot(slot, given)
            except LayerscopeError as error:
                raise error.within(name) from None
        held["descriptor"] = descriptor

    def _infer_results(self, *, open_shapes: bool) -> None:
        held = vars(self)

        def is_open(given: Held) -> bool:
            return given is None or (open_shapes and any(tensor.unranked for tensor in _listed(given)))

        if not any(is_open(held[slot.name]) for slot in self.result_slots):
            return
        inferred = self.infer_results()
        for position, slot in enumerate(self.result_slots):
            given, made = held[slot.name], inferred[position:] if slot.many else inferred[position : position + 1]
            if given is not None and is_open(given):
                if len(_listed(given)) != len(made):
                    raise ShapeError(f"Expected {len(made)} tensors, not {len(_listed(given))}.", slot.name)
                made = tuple(
                    t.replace(shape=m.shape) if t.unranked else t for t, m in zip(_listed(given), made, strict=True)
                )
            if is_open(given):
                held[slot.name] = made if slot.many else made[0]

    # What a layer type declares beside its slots and descriptor.

    def infer_shapes(self) -> tuple[Shape, ...]:
        """The shapes that the outputs should have, given static inputs. Raises ShapeError where none follow."""
        raise ShapeError(f"The output of {self.kind} cannot be inferred: give it.", self.result_slots[0].name)

    def _result_like(self, position: int) -> TensorInfo:
        """A tensor with the data type and quantisation that an inferred output takes."""
        return self.sources[0]

    def _completed_descriptor(self) -> Descriptor:
        """The descriptor with the fields that follow from the tensors."""
        return self.descriptor

    @property
    def macs(self) -> int:
        """Multiply-accumulates in one run. Other arithmetic counts one for each value; moving data counts none."""
        return 0

    @classmethod
    def sample(cls, dtype: DataType | str = F32) -> Self:
        """A typical, self-consistent layer of this type whose data is of `dtype`."""
        return cls._sample(DataType.parse(dtype))

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        raise NotImplementedError

    def _other_forms(self) -> Iterator[Self]:
        """A sample's other usual forms, which a backend may take where it refuses the sample."""
        for name in self.descriptor.fields.keys() & {"function", "operation"}:
            outputs = {slot.name: None for slot in self.result_slots}
            yield from (self.replace(**{name: choice}, **outputs) for choice in self.descriptor.fields[name].choices)

    # What follows from the declaration.

    @classmethod
    def samples(cls, dtype: DataType | str = F32) -> list[Self]:
        """`sample`, and then its other usual forms, such as one for each operation."""
        sample = cls.sample(dtype)
        return list(dict.fromkeys([sample, *sample._other_forms()]))

    def infer_results(self) -> tuple[TensorInfo, ...]:
        """The outputs that follow from the inputs and the descriptor. Unknown dimensions carry through."""
        if all(tensor.is_static for tensor in self.sources):
            shapes: Iterable[Shape] = self.infer_shapes()
        elif any(tensor.unranked for tensor in self.sources):
            raise ShapeError("The output cannot be inferred from an input of unknown rank: give it.")
        else:
            first, second = (self._with_open_size(size).infer_shapes() for size in _OPEN_SIZES)
            shapes = [
                tuple(a if a == b else UNKNOWN for a, b in zip(*two, strict=True))
                for two in zip(first, second, strict=True)
            ]
        likes = ((self._result_like(position), shape) for position, shape in enumerate(shapes))
        return tuple(TensorInfo(shape, like.dtype, like.scale, like.offset) for like, shape in likes)

    def _with_open_size(self, size: int) -> Self:
        def closed(tensor: TensorInfo) -> TensorInfo:
            return tensor.replace(shape=[size if n == UNKNOWN else n for n in tensor.shape])

        return self.map_tensors(closed)

    @property
    def tensors(self) -> dict[str, TensorInfo]:
        """Every tensor that is present, by name. Those of a list are named like `inputs[0]`."""
        named = {}
        for name, slot in self.slots.items():
            held = getattr(self, name)
            if slot.many:
                named.update({f"{name}[{index}]": tensor for index, tensor in enumerate(held)})
            elif held is not None:
                named[name] = held
        return named

    @property
    def sources(self) -> tuple[TensorInfo, ...]:
        """The operands and members that are present, in declared order, with lists spliced in."""
        return self._spliced(self.source_slots)

    @property
    def results(self) -> tuple[TensorInfo, ...]:
        """The outputs, in output-slot order."""
        return self._spliced(self.result_slots)

    @property
    def source_names(self) -> tuple[str, ...]:
        """The names, as in `tensors`, of `sources`."""
        return tuple(name for name in self.tensors if self.slots[name.partition("[")[0]].role != "result")

    def _spliced(self, slots: tuple[Slot, ...]) -> tuple[TensorInfo, ...]:
        found: list[TensorInfo] = []
        for slot in slots:
            held = getattr(self, slot.name)
            if slot.many:
                found += held or ()
            elif held is not None:
                found.append(held)
        return tuple(found)

    @property
    def nbytes(self) -> int:
        """The bytes of all tensors: what one run reads and writes at the least."""
        return sum(tensor.nbytes for tensor in self.sources + self.results)

    def replace(self, /, **changes: Any) -> Self:
        """A copy with some tensors, the descriptor or its fields changed. `output=None` infers the output anew."""
        layer = object.__new__(type(self))
        vars(layer).update(vars(self))
        tensors = {name: changes.pop(name) for name in self.slots if name in changes}
        descriptor = self._read_descriptor(changes.pop("descriptor", self.descriptor))
        layer._fill(tensors, descriptor.replace(**changes) if changes else descriptor, tensors)
        if any(given is None for given in tensors.values()):
            layer._infer_results(open_shapes=False)
        return layer

    def map_tensors(self, change: Callable[[TensorInfo], TensorInfo]) -> Self:
        """A copy with `change` applied to every tensor."""
        layer = object.__new__(type(self))
        held = vars(layer)
        held.update(vars(self))
        for name, slot in self.slots.items():
            if held[name] is not None:
                held[name] = tuple(map(change, held[name])) if slot.many else change(held[name])
        return layer

    def to_dict(self) -> dict[str, Any]:
        """The layer as plain JSON values."""
        tensors = {
            name: [tensor.to_dict() for tensor in held] if slot.many else held.to_dict()
            for name, slot in self.slots.items()
            if (held := getattr(self, name)) is not None
        }
        return {"layer": self.kind, "tensors": tensors, "descriptor": self.descriptor.to_dict()}

    @staticmethod
    def from_dict(case: object) -> "Layer":
        """Reads what `to_dict` writes. A tensor's `data` is ignored, as are top-level keys that are no misspelling."""
        if not isinstance(case, Mapping):
            raise LayerscopeError(f"Expected a layer with 'layer' and 'tensors' entries, not {brief(case)}.")
        given = {_CASE_KEYS.get(key): value for key, value in case.items()}
        if len(given) < len(_CASE_KEYS.names) + 1:
            for key in case:
                if not _CASE_KEYS.get(key) and (near := _CASE_KEYS.nearest(key, 0.8)) and near not in given:
                    raise LayerscopeError(f"Unknown key {brief(key)}. Did you mean {near!r}?")
        for key in ("layer", "tensors"):
            if key not in given:
                raise LayerscopeError(f"A layer needs a {key!r} entry; this has {brief(list(case))}.")
        if not isinstance(given["tensors"], Mapping):
            raise LayerscopeError(f"Expected tensors by name, not {brief(given['tensors'])}.", "tensors")
        return layer_type(given["layer"]).exactly(given["tensors"], given.get("descriptor"))

    def to_python(self, prefix: str = "ls.") -> str:
        """Source code that builds an equal layer."""
        arguments = {
            name: "[" + ", ".join(f"{prefix}{tensor!r}" for tensor in held) + "]" if slot.many else f"{prefix}{held!r}"
            for name, slot in self.slots.items()
            if (held := getattr(self, name)) is not None
        }
        descriptor = f"{prefix}{self.descriptor!r}"
        if self._completed_descriptor() != self.descriptor or any(t.unranked for t in self.results):
            entries = "".join(f"        {name!r}: {text},\n" for name, text in arguments.items())
            return f"{prefix}{self.kind}.exactly(\n    {{\n{entries}    }},\n    {descriptor},\n)"
        if self.descriptor.changed():
            arguments["descriptor"] = descriptor
        return f"{prefix}{self.kind}(\n" + "".join(f"    {name}={text},\n" for name, text in arguments.items()) + ")"

    def __repr__(self) -> str:
        return self.to_python(prefix="")

    def __str__(self) -> str:
        rows = {name: str(tensor) for name, tensor in self.tensors.items()}
        if changed := self.descriptor.changed():
            rows["descriptor"] = ", ".join(f"{name}={value}" for name, value in changed.items())
        width = max(map(len, rows), default=0)
        return "\n".join([self.kind, *(f"  {name:{width}}  {text}" for name, text in rows.items())])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _listed(held: Held) -> tuple[TensorInfo, ...]:
    return (held,) if isinstance(held, TensorInfo) else held or ()


def _read_slot(slot: Slot, given: object) -> Held:
    if not slot.many:
        return _read_tensor(slot, given)
    if not isinstance(given, list | tuple):
        raise LayerscopeError(f"Expected a list of tensors, not {brief(given)}.")
    return tuple([_read_tensor(slot, item) for item in given])


def _read_tensor(slot: Slot, given: object) -> TensorInfo:
    if isinstance(given, TensorInfo):
        return given
    if isinstance(given, str) and slot.role == "result":
        return TensorInfo(None, given)
    return TensorInfo.from_dict(given)


def layer_type(name: object) -> type[Layer]:
    """The layer type of that name, in any letter case."""
    if isinstance(name, type) and issubclass(name, Layer):
        return name
    found = LAYER_TYPES.get(name) if isinstance(name, str) else None
    return found or Vocabulary("layer type", dict(sorted(LAYER_TYPES.items())))[name]
