"""A layer as it stands in the form: text as typed, where a blank entry follows from the others."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.layers import Layer, Splitter
from layerscope_engine.tensors import F32, S32, UNKNOWN, DataType, Shape, TensorInfo, read_shape, shape_text, shortest
from layerscope_engine.tensors.values import read_integer, read_list

from .splitting import with_another_view, without_view

T = TypeVar("T")

MAX_REPEATED_SCALES = 1 << 16
_ANY_SHAPE = "any"
_PLACEHOLDER = TensorInfo(())


@dataclass(frozen=True, slots=True)
class Entry:
    """One tensor's row. An output with no shape, or no data type, takes the inferred one."""

    shape: str = ""
    dtype: DataType | None = None
    scale: str = ""
    """With an `axis`, one number stands for every index of that axis; a list in brackets is taken as it is."""
    offset: str = ""
    axis: int | None = None
    constant: bool = False

    @classmethod
    def of(cls, tensor: TensorInfo) -> Self:
        scale = scale_text(tensor) if tensor.dtype.is_quantised or tensor.scales or tensor.scale != 1 else ""
        offset = str(tensor.offset) if tensor.offset else ""
        return cls(typed_shape(tensor), tensor.dtype, scale, offset, tensor.quantization_dim, tensor.constant)

    @property
    def is_quantised(self) -> bool:
        """Also true of another type that came with a scale, as the tensors of some models do."""
        return self.dtype is not None and (self.dtype.is_quantised or bool(self.scale or self.offset))

    def with_dtype(self, dtype: DataType | None, like: "Entry") -> "Entry":
        """The entry in another type. It takes the quantisation of `like` unless its own still applies."""
        if dtype and dtype.is_quantised and self.dtype and self.dtype.is_quantised:
            return replace(self, dtype=dtype, offset="" if self.axis is not None else like.offset)
        return replace(self, dtype=dtype, scale=like.scale, offset=like.offset, axis=None)

    def read_shape(self) -> Shape | None:
        word = self.shape.strip().casefold()
        if not word:
            raise LayerscopeError("Give a shape, such as 1×224×224×3, or write “scalar”.", "shape")
        try:
            return None if word == _ANY_SHAPE else read_shape(word)
        except LayerscopeError as error:
            raise error.within("shape") from None

    def tensor(self, shape: Shape | None) -> TensorInfo:
        dtype, scale, offset = self.dtype or F32, self.scale.strip() or "1", self.offset.strip() or "0"
        quantisation: dict[str, Any] = {"scale": scale, "offset": offset}
        if self.axis is not None:
            quantisation = {"scales": self._scales(scale, shape or (), self.axis), "quantization_dim": self.axis}
        elif scale.count(".") > 1 and len(read_list(scale)) > 1:
            raise LayerscopeError("Choose the axis that these scales run along.", "scale")
        return TensorInfo(shape, dtype, constant=self.constant, **quantisation)

    @staticmethod
    def _scales(text: str, shape: Shape, axis: int) -> list[str]:
        scales = read_list(text)
        if not scales:
            raise LayerscopeError("Give one scale for the whole axis, or one for each index.", "scale")
        if len(scales) > 1 or text.startswith("["):
            return scales
        if axis >= len(shape) or shape[axis] in (0, UNKNOWN):
            raise LayerscopeError(f"The shape has no sized axis {axis} to repeat this scale along.", "scale")
        if shape[axis] > MAX_REPEATED_SCALES:
            raise LayerscopeError(f"A scale is repeated at most {MAX_REPEATED_SCALES:,} times.", "scale")
        return scales * shape[axis]


def typed_shape(tensor: TensorInfo) -> str:
    return _ANY_SHAPE if tensor.unranked else shape_text(tensor.shape)


def scale_text(tensor: TensorInfo) -> str:
    axis, count = tensor.quantization_dim, len(tensor.scales)
    if axis is None or (len(set(tensor.scales)) == 1 and tensor.shape[axis : axis + 1] == (count,)):
        return f"{shortest(tensor.scale):.9g}"
    return "[" + ", ".join(f"{shortest(scale):.9g}" for scale in tensor.scales) + "]"


def field_text(value: object) -> str:
    """A descriptor's number or list as one would type it."""
    if isinstance(value, tuple):
        return json.dumps(value)
    return "" if value is None else str(value).removesuffix(".0")


@dataclass
class Draft:
    kind: type[Layer]
    entries: dict[str, list[Entry]]
    """By slot. An optional tensor that is absent has no entry."""
    fields: dict[str, Any]
    """The descriptor's fields that are set. The others have their defaults, or follow from the tensors."""
    groups: str = ""
    """For a convolution. Arm NN has no such field, so it sets the weights' channels."""
    errors: dict[str, str] = field(default_factory=dict, compare=False)
    """What stopped the last `build`, by field: `input.shape`, `inputs[1].scale`, `descriptor.stride_x`."""

    @classmethod
    def of(cls, layer: Layer) -> Self:
        """A draft that builds this very layer, with as much as possible left to follow from the rest."""
        entries: dict[str, list[Entry]] = {name: [] for name in layer.slots}
        for name, tensor in layer.tensors.items():
            entries[name.partition("[")[0]].append(Entry.of(tensor))
        draft = cls(type(layer), entries, dict(vars(layer.descriptor)))

        def attempt(place: Any, key: str | int, simpler: object) -> None:
            before, place[key] = place[key], simpler
            if draft.build() != layer:
                place[key] = before

        for name, slot in layer.slots.items():
            for index in range(len(listed := entries[name])):
                if slot.role == "result":
                    attempt(listed, index, Entry(listed[index].shape))
                    attempt(listed, index, replace(listed[index], shape=""))
                elif draft.is_integer_bias(name, listed[index]):
                    attempt(listed, index, replace(listed[index], scale="", axis=None))
        attempt(vars(draft), "fields", layer.descriptor.changed())
        attempt(vars(draft), "fields", {})
        for name in list(draft.fields):
            attempt(vars(draft), "fields", {key: value for key, value in draft.fields.items() if key != name})
        return draft

    def copy(self) -> Self:
        entries = {slot: list(listed) for slot, listed in self.entries.items()}
        return replace(self, entries=entries, fields=dict(self.fields), errors={})

    def rows(self) -> Iterator[tuple[str, str, int]]:
        """Each tensor's name, slot and index: what arrives, what the layer holds, and then what it gives."""
        for role in ("operand", "member", "result"):
            for name, slot in self.kind.slots.items():
                for index in range(len(self.entries[name]) if slot.role == role else 0):
                    yield f"{name}[{index}]" if slot.many else name, name, index

    @staticmethod
    def is_integer_bias(slot: str, entry: Entry) -> bool:
        return "bias" in slot and entry.dtype is S32

    def addable(self) -> list[str]:
        """The slots that can take another tensor."""
        return [n for n, slot in self.kind.slots.items() if slot.many or (slot.optional and not self.entries[n])]

    def add(self, slot: str, layer: Layer) -> None:
        """Adds a tensor that suits `layer`, the last that was built."""
        listed = self.entries[slot]
        if isinstance(layer, Splitter):
            self._set_views(with_another_view(layer))
        elif self.kind.slots[slot].many:
            listed.append(listed[-1] if listed else Entry("1", F32))
        else:
            listed.append(_suggested(slot, layer))

    def remove(self, slot: str, index: int, layer: Layer) -> None:
        """Removes a tensor. `layer` is the last that was built."""
        del self.entries[slot][index : index + 1]
        if isinstance(layer, Splitter):
            self._set_views(without_view(layer, index))

    def _set_views(self, sizes: tuple[Shape, ...]) -> None:
        self.fields = {name: value for name, value in self.fields.items() if name != "view_origins"}
        self.fields["view_sizes"] = sizes
        self._recount(len(sizes))
        self.entries["outputs"] = [replace(entry, shape="") for entry in self.entries["outputs"]]

    def retype(self, dtype: DataType) -> None:
        """Gives every tensor the type and quantisation that it has in a typical layer of `dtype`.

        Shapes stay, and so do weights with a scale for each channel, where the layer is still quantised.
        """
        sample = self.kind.sample(dtype)
        typical = Draft.of(sample)
        for _, slot, index in self.rows():
            like, entry = (typical.entries[slot] or [_suggested(slot, sample)])[0], self.entries[slot][index]
            if not (entry.axis is not None and like.dtype and like.dtype.is_quantised and "weights" in slot):
                self.entries[slot][index] = replace(like, shape=entry.shape, constant=entry.constant)
        self.fields = {name: value for name, value in typical.fields.items() if "scale" in name} | self.fields

    def build(self) -> Layer | None:
        """The layer, or None with `errors` saying what is wrong with each entry."""
        self.errors = {}
        if self.groups.strip():
            self._read("groups", self._regroup)
        tensors = {name: self._read(name, self._tensor, slot, index) for name, slot, index in self.rows()}
        readers = self.kind.descriptor_type.fields
        values = {name: self._read(f"descriptor.{name}", readers[name].read, v) for name, v in self.fields.items()}
        return None if self.errors else self._read("", self._layer, tensors, values)

    def _regroup(self) -> None:
        groups, weights = read_integer(self.groups), self.entries["weights"][0]
        try:
            source, kernel = self.entries["input"][0].read_shape() or (), list(weights.read_shape() or ())
        except LayerscopeError:  # The tensor's own row reports it.
            return
        if len(source) != 4 or len(kernel) != 4:
            raise LayerscopeError("Groups need an input and weights of four dimensions.")
        layout = self.fields.get("data_layout", self.kind.descriptor_type.fields["data_layout"].default)
        axis = 1 if layout.startswith("NC") else 3
        if groups < 1 or source[axis] % groups or kernel[0] % groups:
            raise LayerscopeError(f"It must divide both the {source[axis]} channels and the {kernel[0]} filters.")
        kernel[axis] = source[axis] // groups
        self.entries["weights"][0] = replace(weights, shape=shape_text(tuple(kernel)))

    def _read(self, at: str, reader: Callable[..., T], *given: object) -> T | None:
        try:
            return reader(*given)
        except LayerscopeError as error:
            self.errors[(error.within(at) if at else error).field] = error.message
            return None

    def _tensor(self, slot: str, index: int) -> TensorInfo:
        entry = self.entries[slot][index]
        if self.kind.slots[slot].role != "result":
            return entry.tensor(entry.read_shape())
        shape = entry.read_shape() if entry.shape.strip() else ()
        return _PLACEHOLDER if shape is None else TensorInfo(shape)  # The rest waits for the inferred output.

    def _layer(self, tensors: dict[str, TensorInfo], values: dict[str, Any]) -> Layer | None:
        for bias in self.entries.get("biases", ()):
            if bias.dtype is S32 and not bias.scale.strip():
                tensors["biases"] = _with_product_scale(tensors["biases"], tensors["input"], tensors["weights"])
        rough = self.kind(**self._by_slot(tensors), descriptor=self.kind.descriptor_type(**values)).replace(**values)
        results = [entry for slot in self.kind.result_slots for entry in self.entries[slot.name]]
        inferred = () if all(entry.shape.strip() for entry in results) else rough.infer_results()
        if inferred and len(inferred) != len(results):
            self._recount(len(inferred))
        outputs = [row for row in self.rows() if self.kind.slots[row[1]].role == "result"]
        for position, (name, slot, index) in enumerate(outputs):
            made = inferred[position] if inferred else None
            if tensor := self._read(name, _result, self.entries[slot][index], made, rough, position):
                tensors[name] = tensor
        return None if self.errors else self.kind.exactly(self._by_slot(tensors), rough.descriptor)

    def _recount(self, count: int) -> None:
        """A list of outputs is as long as the descriptor says."""
        listed = self.entries[self.kind.result_slots[-1].name]
        listed[:] = (listed + [Entry()] * count)[:count]

    def _by_slot(self, tensors: dict[str, TensorInfo]) -> dict[str, Any]:
        held: dict[str, Any] = {name: [] for name, slot in self.kind.slots.items() if slot.many}
        for name, slot, _ in self.rows():
            if name == slot:
                held[slot] = tensors[name]
            else:
                held[slot].append(tensors[name])
        return held


def _result(entry: Entry, inferred: TensorInfo | None, layer: Layer, position: int) -> TensorInfo:
    shape = inferred.shape if inferred and not entry.shape.strip() else entry.read_shape()
    if entry.dtype:
        return entry.tensor(shape)
    if not layer.sources:
        raise LayerscopeError("Choose a data type: this layer has no input to take one from.", "dtype")
    like = layer._result_like(position)
    return TensorInfo(shape, like.dtype, like.scale, like.offset, constant=entry.constant)


def _with_product_scale(biases: TensorInfo, source: TensorInfo, weights: TensorInfo) -> TensorInfo:
    """The scale that an integer bias must have: the input's times the weights'."""
    try:
        if weights.scales:
            return biases.replace(scales=[source.scale * scale for scale in weights.scales], quantization_dim=0)
        return biases.replace(scale=source.scale * weights.scale)
    except LayerscopeError as error:
        raise error.within("biases") from None


def _suggested(slot: str, layer: Layer) -> Entry:
    """A likely entry for an optional tensor: a bias, or one of an LSTM's."""
    tensors = layer.tensors
    if slot == "biases":
        result = layer.results[0]
        channels = result.shape[1:2] if getattr(layer.descriptor, "data_layout", "")[:2] == "NC" else result.shape[-1:]
        dtype = layer.sources[0].dtype
        return Entry(shape_text(channels), S32 if dtype.is_quantised else dtype, constant=True)
    twin = tensors.get(slot.replace("to_input", "to_forget").replace("input_gate", "forget_gate"))
    if twin:
        return Entry.of(twin)
    recurrent, bias = tensors["recurrent_to_forget_weights"], tensors["forget_gate_bias"]
    if slot == "projection_weights":
        return Entry.of(recurrent.replace(shape=recurrent.shape[::-1]))
    if slot == "projection_bias":
        return Entry.of(bias.replace(shape=recurrent.shape[1:]))
    return Entry.of(bias.replace(dtype="QSymmS16") if bias.dtype is S32 else bias)
