"""Rewrites chosen operators in int8, with a Quantize or a Dequantize wherever they meet a float one."""

from collections.abc import Iterable, Set
from dataclasses import replace

import numpy as np

from layerscope_engine import layers
from layerscope_engine.graph import Model, ModelBuilder, Node, Weights
from layerscope_engine.graph.derived import Derived
from layerscope_engine.graph.edits import with_nodes
from layerscope_engine.graph.node import renamed, with_tensors
from layerscope_engine.layers import Layer
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.support import Status, support
from layerscope_engine.tensors import F32, QU8, DataType, TensorInfo, same_encoding
from layerscope_engine.tensors.quantisation import encoded

from .calibrated import Calibrated
from .layer_traits import clamp_of, data_inputs, fixed_range, keeps_scale, merges
from .ranges import int8_tensor, value_ranges


def in_int8(
    calibrated: Calibrated, operators: Iterable[int], ends: Set[str] = frozenset(), end_type: DataType = QU8
) -> Model:
    """Returns an edited copy, whose nodes keep the numbers of their operators.

    Args:
        calibrated: The float model.
        operators: Those to compute in int8. Each value that they touch must have a finite range.
        ends: The inputs and outputs that become integers too.
        end_type: The type of those.
    """
    return _Rewriter(calibrated, operators, ends, end_type).result()


class _Rewriter:
    """A float value may have several forms: itself, and 8-bit copies. The form that its writer makes keeps its name."""

    def __init__(self, calibrated: Calibrated, operators: Iterable[int], ends: Set[str], end_type: DataType) -> None:
        self.calibrated, self.model, self.index = calibrated, calibrated.model, calibrated.index
        self.ends, self.end_type = ends, end_type
        self.chosen = {node for number in operators for node in calibrated.operators[number]}
        self.ranges = value_ranges(self.model, calibrated.statistics, self.chosen)
        self.builder = ModelBuilder()
        self.builder.tensors, self.builder.constants = dict(self.model.tensors), dict(self.model.constants)
        self.written: dict[str, str] = {}
        """For each float value that is now written in 8 bits: that form."""
        self.floats: dict[str, str] = {}
        """For each value whose float form has another name: that name."""
        self.copies: dict[tuple[str, TensorInfo], str] = {}
        self.absorbed: set[Node] = set()

    def result(self) -> Model:
        for name in self.model.inputs:
            if name in self.ends:
                self.builder.tensors[name] = self._as_end(self._own_tensor(name))
                self._note_written(name, name)
        for node in self.model.nodes:
            if node in self.absorbed:
                continue
            self.builder.begin(node.name, node.operator, node.operator_type)
            if node in self.chosen:
                self._in_int8(node)
            else:
                self._in_float(node)
        edited = replace(self.model, tensors=self.builder.tensors, constants=self.builder.constants)
        return with_nodes(edited, self.builder.nodes)

    # Values.

    def _own_tensor(self, name: str) -> TensorInfo:
        """Returns the 8-bit tensor that suits a value best."""
        covered = self.calibrated.extremes(name) if name in self.calibrated.constants else self.ranges[name]
        assert covered
        return int8_tensor(self.model.tensors[name].shape, covered)

    def _as_end(self, info: TensorInfo) -> TensorInfo:
        return info.replace(dtype=QU8, offset=info.offset + 128) if self.end_type is QU8 else info

    def _add(self, layer: Layer, inputs: Iterable[str], outputs: Iterable[str]) -> None:
        """Adds a layer that writes these values, under just these names."""
        names = tuple(outputs)
        for name in names:
            self.builder.tensors.pop(name, None)
        self.builder.node(layer, tuple(inputs), names)
        self.builder.nodes[-1] = replace(self.builder.nodes[-1], rewritten=True)

    def _convert(self, source: str, name: str, info: TensorInfo) -> None:
        kind = layers.Dequantize if info.dtype is F32 else layers.Quantize
        self._add(kind(input=self.builder.tensors[source], output=info), [source], [name])

    def _constant(self, name: str, info: TensorInfo, real: Weights) -> str:
        return self.builder.constant(f"{name}/{info.dtype.storage}", info, Derived(encoded, (real,), info, (info,)))

    def _int8_form(self, name: str, like: TensorInfo | None = None) -> str:
        """Returns a value in int8, with the scale and offset of `like` if that is given."""
        source = self.written.get(name, self.floats.get(name, name))
        held = self.builder.tensors[source]
        if like is None:
            like = held if name in self.written and held.dtype is not QU8 else self._own_tensor(name)
        wanted = like.with_shape(held.shape).replace(constant=False)
        if name in self.written and same_encoding(held, wanted):
            return source
        if (name, wanted) not in self.copies:
            if name in self.calibrated.constants:
                self.copies[name, wanted] = self._constant(name, wanted, self.calibrated.constants[name])
            else:
                self.copies[name, wanted] = self.builder.value(f"{name}/int8", wanted)
                self._convert(source, self.copies[name, wanted], wanted)
        return self.copies[name, wanted]

    def _note_written(self, name: str, form: str) -> None:
        """Records that a value is written in 8 bits, and adds the forms that the outputs and the float layers need."""
        self.written[name], real = form, self.model.tensors[name]
        if form != name:
            self._convert(form, name, self._as_end(self.builder.tensors[form]) if name in self.ends else real)
        is_read_in_float = any(reader not in self.chosen for reader in self.index.readers(name))
        if is_read_in_float and self.builder.tensors[name].dtype is not F32:
            self.floats[name] = self.builder.value(f"{name}/float", real)
            self._convert(form, self.floats[name], real)

    # Nodes.

    def _in_float(self, node: Node) -> None:
        ends = [name for name in node.outputs if name in self.ends]
        self.floats |= {name: self.builder.value(f"{name}/float", self.model.tensors[name]) for name in ends}
        is_touched = not self.floats.keys().isdisjoint(node.inputs + node.outputs)
        self.builder.nodes.append(renamed(node, self.floats) if is_touched else node)
        for name in ends:
            self.builder.begin(name)  # The float operator's own record then still describes all its nodes.
            self._convert(self.floats[name], name, self._as_end(self._own_tensor(name)))

    def _in_int8(self, node: Node) -> None:
        layer, tensors = node.layer, self.builder.tensors
        results = [self._result(node, name) for name in node.outputs]
        data = [self._int8_form(name, results[0] if merges(layer) else None) for name in data_inputs(node)]
        if keeps_scale(layer):
            results = [tensors[data[0]].with_shape(info.shape).replace(constant=False) for info in results]
        rest = self._filters(node, tensors[data[0]], results[0]) if isinstance(layer, Weighted) else None
        inputs = [*data, *(rest or node.inputs[len(data) :])]
        fields = {}
        if isinstance(layer, layers.Pad):
            fields["pad_value"] = float(encoded(np.array(layer.descriptor.pad_value), results[0]).item())
        outputs = (self._through_relu(node.outputs[0], results[0]), *node.outputs[1:])
        forms = [self._written_form(name, info) for name, info in zip(outputs, results, strict=True)]
        self._add(with_tensors(layer, [tensors[name] for name in inputs], results, **fields), inputs, forms)
        for name, form in zip(outputs, forms, strict=True):
            if self.model.tensors[name].dtype is F32:
                self._note_written(name, form)

    def _result(self, node: Node, name: str) -> TensorInfo:
        info = self.model.tensors[name]
        return int8_tensor(info.shape, fixed_range(node.layer) or self.ranges[name]) if info.dtype is F32 else info

    def _written_form(self, name: str, info: TensorInfo) -> str:
        """Returns the name for a result. An output's own name stays with the form that leaves the model."""
        leaves_as_written = not info.dtype.is_quantised or (name in self.ends and self.end_type is info.dtype)
        return (
            self.builder.value(f"{name}/int8", info) if name in self.index.outputs and not leaves_as_written else name
        )

    def _through_relu(self, name: str, info: TensorInfo) -> str:
        """Returns the result of a value's ReLU where saturation does that ReLU's work, and otherwise the value."""
        reader = self.index.only_reader(name)
        if reader is None or reader not in self.chosen or not (bounds := clamp_of(reader.layer)):
            return name
        low, high = ((end - info.offset) * info.scale for end in info.dtype.limits)
        if low < bounds.low - info.scale / 2 or high > bounds.high + info.scale / 2:
            return name
        self.absorbed.add(reader)
        return reader.outputs[0]

    def _filters(self, node: Node, source: TensorInfo, result: TensorInfo) -> list[str]:
        """Adds a node's weights and biases: with a scale for each filter, where the first backend takes that."""
        layer, filters, options = node.layer, self.calibrated.filters(node), self.calibrated.options
        assert filters and isinstance(layer, Weighted)
        infos = filters.described(layer, source, result, per_channel=True)
        trial = with_tensors(layer, [source, *infos], [result])
        if support(trial, options.preferred, options.target).status is not Status.NATIVE:
            infos = filters.described(layer, source, result, per_channel=False)
        key = node.inputs[1], infos[0]
        if key not in self.copies:
            self.copies[key] = self._constant(*key, filters.weights)
        if not filters.biases:
            return [self.copies[key]]
        biases = filters.corrected_biases(layer, infos[0], self.calibrated.statistics.means.get(node.inputs[0]))
        return [self.copies[key], self._constant(node.inputs[2], infos[1], biases)]
