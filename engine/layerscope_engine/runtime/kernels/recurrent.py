"""The four LSTMs, as one cell. An integer LSTM is that cell with its values rounded where they are stored."""

from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.layers.recurrent import GATES, gate_bias
from layerscope_engine.tensors import QS8, QSYMM16, TensorInfo

from .registry import kernel
from .storage import INTEGERS, dequantise, quantise, shaped

AnyLstm = layers.Lstm | layers.UnidirectionalSequenceLstm | layers.QLstm | layers.QuantizedLstm

ACTIVATIONS: dict[int, Callable[[Tensor], Tensor]] = {
    0: lambda x: x,
    1: torch.relu,
    2: F.hardtanh,
    3: F.relu6,
    4: torch.tanh,
    6: torch.sigmoid,
}
_LAYER_NORM_EPSILON = 1e-8
_LAYER_NORM_BIAS_STEPS = 1024


def _options(layer: AnyLstm) -> layers.LstmDescriptor:
    """Any LSTM's parameters, as those of the float one."""
    if isinstance(layer, layers.QuantizedLstm):
        return layers.LstmDescriptor(cifg_enabled=False, activation_func=4)
    if isinstance(layer, layers.QLstm):
        shared = layer.descriptor.to_dict()
        cell, projection = shared.pop("cell_clip"), shared.pop("projection_clip")
        return layers.LstmDescriptor(
            **shared, activation_func=4, clipping_thres_cell=cell, clipping_thres_proj=projection
        )
    return layer.descriptor


def _held(values: Tensor, info: TensorInfo) -> Tensor:
    """The values after being stored in a tensor and read back."""
    return dequantise(quantise(values, info), info) if info.dtype.is_quantised and info.scale else values


def _clipped(values: Tensor, limit: float) -> Tensor:
    return values.clamp(-limit, limit) if limit > 0 else values


class Cell:
    """An LSTM's weights as real values, by name, and what it computes with them."""

    def __init__(self, layer: AnyLstm, weights: Mapping[str, Tensor]) -> None:
        self.layer, self.options, self.infos = layer, _options(layer), layer.tensors
        if self.options.activation_func not in ACTIVATIONS:
            raise LayerscopeError(f"Choose from {list(ACTIVATIONS)}.", "descriptor.activation_func")
        self.is_integer = layer.input.dtype.is_quantised and layer.cell_bias.dtype in INTEGERS
        self.gates = GATES[1:] if self.options.cifg_enabled else GATES
        self.hidden = TensorInfo((), QS8, self.options.hidden_state_scale, self.options.hidden_state_zero_point)
        self.real = {name: dequantise(stored, self._encoding(name)) for name, stored in weights.items()}
        self.input_weights = torch.cat([self.real[f"input_to_{gate}_weights"] for gate in self.gates])
        self.recurrent_weights = torch.cat([self.real[f"recurrent_to_{gate}_weights"] for gate in self.gates])
        if isinstance(layer, layers.QuantizedLstm):
            # Compute Library, like Android, multiplies [input, last output] by [recurrent weights, input weights].
            joined, width = torch.cat([self.recurrent_weights, self.input_weights], 1), self.input_weights.shape[1]
            self.input_weights, self.recurrent_weights = joined[:, :width], joined[:, width:]

    def _encoding(self, name: str) -> TensorInfo:
        """An integer bias is in the units of the sum that it joins, whatever scale it states."""
        info = self.infos[name]
        if not self.is_integer or not name.endswith("_bias"):
            return info
        gate = name.partition("_")[0]
        if gate == "projection":
            return info.replace(scale=self.hidden.scale * self.infos["projection_weights"].scale)
        if self.options.layer_norm_enabled:
            return info.replace(scale=self.infos[f"{gate}_layer_norm_weights"].scale / _LAYER_NORM_BIAS_STEPS)
        return info.replace(scale=self.layer.input.scale * self.infos[f"input_to_{gate}_weights"].scale)

    def _gate(self, gate: str, total: Tensor, state: Tensor) -> Tensor:
        """A gate before its activation, from the sum of its matrix products."""
        if self.options.peephole_enabled and gate != "cell":
            total = total + self.real[f"cell_to_{gate}_weights"] * state
        if self.options.layer_norm_enabled:
            if self.is_integer:
                total = _held(total, TensorInfo((), QSYMM16, getattr(self.options, f"{gate}_intermediate_scale")))
            variance, mean = torch.var_mean(total, -1, correction=0, keepdim=True)
            normal = (total - mean) * variance.masked_fill(variance == 0, _LAYER_NORM_EPSILON).rsqrt()
            total = normal * self.real[f"{gate}_layer_norm_weights"]
        return total + self.real[gate_bias(gate)]

    def step(self, from_input: Tensor, output: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The next output and cell state. `from_input` is the input times `input_weights`."""
        d, activate = self.options, ACTIVATIONS[self.options.activation_func]
        products = torch.addmm(from_input, output, self.recurrent_weights.T)
        totals = dict(zip(self.gates, products.chunk(len(self.gates), -1), strict=True))
        forget = self._gate("forget", totals["forget"], state).sigmoid()
        admit = 1 - forget if d.cifg_enabled else self._gate("input", totals["input"], state).sigmoid()
        state = forget * state + admit * activate(self._gate("cell", totals["cell"], state))
        state = _held(_clipped(state, d.clipping_thres_cell), self.layer.cell_state_out)
        output = self._gate("output", totals["output"], state).sigmoid() * activate(state)
        if self.is_integer:
            output = _held(output, self.hidden)
        if d.projection_enabled:
            output = F.linear(output, self.real["projection_weights"], self.real.get("projection_bias"))
            output = _clipped(output, d.clipping_thres_proj)
        return _held(output, self.layer.output), state

    def results(self, x: Tensor, output: Tensor, state: Tensor) -> list[Tensor]:
        """The layer's real outputs, from its real operands."""
        layer, from_input = self.layer, F.linear(x, self.input_weights)
        if isinstance(layer, layers.UnidirectionalSequenceLstm):
            time, outputs = 0 if layer.descriptor.time_major else 1, []
            for moment in from_input.unbind(time):
                output, state = self.step(moment, output, state)
                outputs.append(output)
            return [output, state, torch.stack(outputs, time)]
        output, state = self.step(from_input, output, state)
        if isinstance(layer, layers.Lstm):
            return [output.new_zeros(layer.scratch_buffer.shape), output, state, output]
        return [output, state, output] if isinstance(layer, layers.QLstm) else [state, output]


def operand_names(layer: AnyLstm) -> tuple[str, str, str]:
    """Of the input, the last output and the last cell state."""
    if isinstance(layer, layers.QLstm | layers.QuantizedLstm):
        return "input", "previous_output_in", "previous_cell_state_in"
    return "input", "output_state_in", "cell_state_in"


@kernel(layers.Lstm, layers.UnidirectionalSequenceLstm, layers.QLstm, layers.QuantizedLstm)
def lstm(layer: AnyLstm, *sources: Tensor) -> list[Tensor]:
    named = dict(zip(layer.source_names, sources, strict=True))
    operands = [dequantise(named.pop(name), getattr(layer, name)) for name in operand_names(layer)]
    results = zip(Cell(layer, named).results(*operands), layer.results, strict=True)
    return [quantise(shaped(values, info), info) for values, info in results]
