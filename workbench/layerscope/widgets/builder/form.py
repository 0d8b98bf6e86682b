"""The form of a draft. Its rows are kept and reused from one layer type to the next."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ipywidgets

from layerscope_engine.layers import Convolution2d, Layer
from layerscope_engine.layers.common import typical
from layerscope_engine.layers.descriptor import Field
from layerscope_engine.tensors import MAX_ARMNN_RANK, DataType, TensorInfo

from ...render import markup
from ..base import (
    BLANK,
    Quiet,
    box,
    button,
    close_tree,
    control,
    flag,
    html,
    make,
    menu,
    offer,
    on_edit,
    set_class,
    show,
)
from .draft import Draft, Entry, field_text, scale_text, typed_shape
from .history import History

_COLUMNS = ("Tensor", "Shape", "Data type", "Const", "")
_DTYPES = [(dtype.value, dtype) for dtype in DataType]
_SCALING = ("scale", "offset", "axis")
_LISTS = ("counts", "offsets", "pairs", "rows")


class TensorRow:
    def __init__(self, form: "LayerForm") -> None:
        self.form, self.name, self.slot, self.index = form, "", "", 0
        self._tensor: TensorInfo | None = None
        self.label = html("ls-name")
        self.inputs = {
            "shape": make(ipywidgets.Text, "ls-cell"),
            "dtype": make(ipywidgets.Dropdown, "ls-cell", options=_DTYPES),
            "constant": make(ipywidgets.Checkbox, "ls-cell", indent=False),
            "scale": make(ipywidgets.Text, "ls-cell ls-scale"),
            "offset": make(ipywidgets.Text, "ls-cell ls-offset", placeholder="0"),
            "axis": make(ipywidgets.Dropdown, "ls-cell ls-axis", options=[("no", BLANK)]),
        }
        for part, widget in self.inputs.items():
            widget.observe(lambda change, part=part: self._edited(part, change.new), "value")
        self.remove = button("✕", lambda: form.remove(self.slot, self.index), "ls-remove")
        self.error = html("ls-row-error")
        shape, dtype, constant, *scaling = self.inputs.values()
        self._scaling = box("ls-scaling", *scaling)
        self.widget = box("ls-tensor", self.label, shape, dtype, constant, self.remove, self._scaling, self.error)

    @property
    def entry(self) -> Entry:
        return self.form.draft.entries[self.slot][self.index]

    def _edited(self, part: str, value: Any) -> None:
        if self.form.quiet:
            return
        if value == BLANK and part in ("dtype", "axis"):
            value = None
        entry, tensor = self.entry, self._tensor
        is_pinned = entry.dtype is None and (part in _SCALING or part == "dtype")
        if is_pinned and tensor:  # An output that followed its input starts from what it had come to.
            entry = replace(Entry.of(tensor), shape=entry.shape)
        if part != "dtype":
            entry = replace(entry, **{part: value})
        elif value != entry.dtype:
            entry = entry.with_dtype(value, Entry.of(typical((), value)) if value else Entry())
        self.form.draft.entries[self.slot][self.index] = entry
        if (self.slot, part) == ("weights", "shape"):
            self.form.draft.groups = ""
        if is_pinned or part in ("dtype", "axis"):
            with self.form.quiet:
                self.show(self.name, self.slot, self.index)
        self.form.changed(f"{self.name}.{part}" if isinstance(self.inputs[part], ipywidgets.Text) else "")

    def show(self, name: str, slot: str, index: int) -> None:
        self.name, self.slot, self.index, self._tensor = name, slot, index, None
        entry, declared, inputs = self.entry, self.form.draft.kind.slots[slot], self.inputs
        self.label.value = markup.breakable(name)
        axes = range(max(MAX_ARMNN_RANK, (entry.axis or 0) + 1))[: MAX_ARMNN_RANK + 1]
        options = {
            "dtype": [("auto", BLANK), *_DTYPES] if declared.role == "result" else _DTYPES,
            "axis": [("no", BLANK), *((str(axis), axis) for axis in sorted({*axes, entry.axis or 0}))],
        }
        for part, widget in inputs.items():
            with widget.hold_sync():
                widget.description = f"{name} {part}"
                if part in options:
                    widget.options = options[part]
                    widget.value = BLANK if getattr(entry, part) is None else getattr(entry, part)
                else:
                    widget.value = getattr(entry, part)
        set_class(inputs["offset"], "ls-invisible", entry.axis is not None)
        set_class(self.widget, "ls-result", declared.role == "result")
        set_class(self.remove, "ls-invisible", not (declared.optional or declared.many))
        self.remove.tooltip = f"Remove {name}"

    def follow(self, tensor: TensorInfo | None) -> None:
        """Shows what blank entries came to or, while an entry is wrong, what they last came to."""
        self._tensor = tensor = tensor or self._tensor
        entry, inputs = self.entry, self.inputs
        is_result = self.form.draft.kind.slots[self.slot].role == "result"
        if self.slot == "weights" and self.form.draft.groups.strip():
            inputs["shape"].value = entry.shape
        followed = tensor if entry.dtype is None else None
        inputs["shape"].placeholder = typed_shape(tensor) if tensor and is_result else ""
        inputs["scale"].placeholder = scale_text(tensor) if tensor and not entry.scale.strip() else "1"
        inputs["offset"].placeholder = str(followed.offset if followed else 0)
        if entry.dtype is None:
            inputs["dtype"].options = [(f"auto: {tensor.dtype}" if tensor else "auto", BLANK), *_DTYPES]
            inputs["dtype"].index = 0
        is_scaled = followed.dtype.is_quantised if followed else entry.is_quantised
        show(self._scaling, is_scaled or Draft.is_integer_bias(self.slot, entry))

    def claim(self, errors: dict[str, str]) -> None:
        """Shows the errors that are this row's, and takes them out of `errors`."""
        mine = {at: errors.pop(at) for at in list(errors) if at.partition(".")[0] in (self.name, self.slot)}
        parts = {(at.partition(".")[2] or "shape").replace("scales", "scale") for at in mine}
        for part, widget in self.inputs.items():
            set_class(widget, "ls-invalid", part in parts)
        self.error.value = markup.field_error(" ".join(mine.values()))


class FieldInput:
    """The input for one field of a descriptor. Left blank, it shows what the field comes to."""

    def __init__(self, form: "LayerForm", field: Field) -> None:
        self.form, self.field = form, field
        if field.kind == "choice":
            self.input = control(ipywidgets.Dropdown, field.name, self._edited, options=field.choices)
        elif field.kind == "bool":
            self.input = flag(field.name, self._edited)
        else:
            self.input = control(ipywidgets.Text, field.name, self._edited)
        self.is_text = field.kind not in ("choice", "bool")
        self.error = html()
        self.widget = box("ls-field", self.input, self.error)
        set_class(self.widget, "ls-wide", field.kind in _LISTS or len(field.name) > 14)
        set_class(self.widget, "ls-switch", field.kind == "bool")

    def _edited(self) -> None:
        if self.form.quiet:
            return
        self.form.draft.fields[self.field.name] = self.input.value
        if self.is_text and not self.input.value.strip():
            del self.form.draft.fields[self.field.name]
        self.form.changed(self.field.name if self.is_text else "")

    def show(self, field: Field) -> None:
        self.field = field
        value = self.form.draft.fields.get(field.name)
        self.input.value = field_text(value) if self.is_text else field.default if value is None else value

    def follow(self, layer: Layer) -> None:
        if self.field.name not in self.form.draft.fields:
            value = getattr(layer.descriptor, self.field.name)
            setattr(self.input, *(("placeholder", field_text(value)) if self.is_text else ("value", value)))

    def claim(self, errors: dict[str, str]) -> None:
        message = errors.pop(f"descriptor.{self.field.name}", "")
        set_class(self.widget, "ls-invalid", message)
        self.error.value = markup.field_error(message)


class GroupsInput:
    """The input for a convolution's number of groups. Left blank, it shows what the weights' shape comes to."""

    def __init__(self, form: "LayerForm") -> None:
        self._form = form
        self._input, self._error = control(ipywidgets.Text, "groups", tooltip="It sets the weights' channels."), html()
        on_edit(self._input, form.quiet, self._edited)
        self.widget = box("ls-field", self._input, self._error)

    def _edited(self, text: str) -> None:
        self._form.draft.groups = text
        self._form.changed("groups")

    def follow(self, layer: Layer, errors: dict[str, str]) -> None:
        """Shows its own error, and takes that out of `errors`."""
        message = errors.pop("groups", "")
        self._input.value, self._input.placeholder = self._form.draft.groups, str(getattr(layer, "groups", ""))
        set_class(self.widget, "ls-invalid", message)
        self._error.value = markup.field_error(message)


class LayerForm:
    """Calls `on_change` after each edit, undo and redo."""

    draft: Draft
    layer: Layer
    """The last that was valid."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.quiet = Quiet()
        self.rows: list[TensorRow] = []
        self.fields: list[FieldInput] = []
        self._on_change = on_change
        self.history, self._groups = History[tuple[Draft, Layer]](), GroupsInput(self)
        self._row_pool: list[TensorRow] = []
        self._field_pool: dict[tuple[object, ...], FieldInput] = {}
        self._tensors, self._descriptor, self._error = box("ls-tensors"), box("ls-fields"), html()
        self._about_fields = html()
        self._add = menu("Add a tensor", "Add a tensor…", self.add, "ls-cell ls-add")
        head = html("ls-tensor-head", markup.join(markup.tag("span", column) for column in _COLUMNS))
        table = box("ls-tensor-table", head, self._tensors)
        self.widget = box("ls-form", table, self._add, self._error, self._about_fields, self._descriptor)

    def load(self, layer: Layer) -> None:
        self.draft, self.layer = Draft.of(layer), layer
        self.redraw()

    def add(self, slot: str) -> None:
        self.draft.add(slot, self.layer)
        self.redraw()

    def remove(self, slot: str, index: int) -> None:
        self.draft.remove(slot, index, self.layer)
        self.redraw()

    def step(self, by: int) -> None:
        """Undoes an edit for -1, and redoes one for 1."""
        draft, self.layer = self.history.step(by)
        self.draft = draft.copy()
        self.redraw()

    def redraw(self) -> None:
        """Shows the whole draft anew."""
        with self.quiet:
            self._show_rows()
            self._show_fields()
        self.changed()

    def _show_rows(self) -> None:
        places = list(self.draft.rows())
        self._row_pool += [TensorRow(self) for _ in range(len(places) - len(self._row_pool))]
        self.rows = self._row_pool[: len(places)]
        for row, place in zip(self.rows, places, strict=True):
            row.show(*place)
        self._tensors.children = [row.widget for row in self.rows]
        offer(self._add, [(slot, slot) for slot in self.draft.addable()])
        show(self._add, self.draft.addable())

    def _show_fields(self) -> None:
        descriptor, self.fields = self.draft.kind.descriptor_type, []
        for field in sorted(descriptor.fields.values(), key=lambda field: (field.kind == "bool", not field.choices)):
            key = field.name, field.kind, field.choices
            if key not in self._field_pool:
                self._field_pool[key] = FieldInput(self, field)
            self.fields.append(self._field_pool[key])
            self.fields[-1].show(field)
        groups = [self._groups.widget] if self.draft.kind is Convolution2d else []
        self._descriptor.children = [*groups, *(field.widget for field in self.fields)]
        self._about_fields.value = markup.heading("Descriptor", descriptor.__doc__ or "") if self.fields else ""

    def changed(self, typed_in: str = "") -> None:
        """Builds the draft anew. `typed_in` names a text entry, whose keystrokes are undone together."""
        layer = self.draft.build()
        self.layer = layer or self.layer
        self.history.record((self.draft.copy(), self.layer), typed_in)
        self._on_change()
        with self.quiet:
            if len(self.rows) != len(list(self.draft.rows())):
                self._show_rows()
            tensors, errors = layer.tensors if layer else {}, dict(self.draft.errors)
            for row in self.rows:
                row.follow(tensors.get(row.name))
                row.claim(errors)
            for field in self.fields:
                field.claim(errors)
                if layer:
                    field.follow(layer)
            self._groups.follow(self.layer, errors)
        unplaced = (f"{at.removeprefix('descriptor.')}: {message}" if at else message for at, message in errors.items())
        self._error.value = markup.field_error(" ".join(unplaced))

    def close_spare(self) -> None:
        """Closes the kept rows, including those that are not on show."""
        for row in self._row_pool:
            close_tree(row.widget)
        for field in self._field_pool.values():
            close_tree(field.widget)
        close_tree(self._groups.widget)
