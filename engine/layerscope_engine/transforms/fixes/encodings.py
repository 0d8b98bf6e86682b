"""Rewrites of data types, quantisation and what a layer declares about its tensors."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from layerscope_engine import layers
from layerscope_engine.armnn.backends.compute_library.elementwise import CAST_TO_BOOLEAN
from layerscope_engine.armnn.optimiser.values import CAST_SATURATES
from layerscope_engine.layers import Layer
from layerscope_engine.layers.recurrent import Gated
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.support import Tag
from layerscope_engine.tensors import (
    F16,
    F32,
    QASYMM8,
    QS8,
    QSYMM8,
    QSYMM16,
    QU8,
    S32,
    S64,
    UNKNOWN,
    DataType,
    TensorInfo,
    same_encoding,
)

from .deviation import EXACT, STORED_VALUES, Deviation, provided, rounding, unbounded
from .terms import Term
from .wiring import Change, Step, Wiring, rewrite, with_encoding

_FLOAT = TensorInfo((), F32)


def _data(layer: Layer) -> dict[str, TensorInfo]:
    """The tensors that hold the layer's numbers, not indices, shapes or the truth of a comparison."""
    skipped = "input1" if layer.takes_indices else "input" if isinstance(layer, layers.Fill) else ""
    if isinstance(layer, layers.ArgMinMax | layers.Comparison | layers.Shape | layers.Rank):
        skipped = "output"
    return {name: info for name, info in layer.tensors.items() if name != skipped}


def _copies_stored_values(layer: Layer) -> bool:
    """Whether stored values are what the layer means. A copy between backends stands for the tensor that it passes."""
    return layer.copies_stored_values and not isinstance(layer, layers.MemCopy | layers.MemImport)


def _keeps_real_values(layer: Layer) -> bool:
    """Whether the layer's meaning is in real values, so that its tensors can be stored otherwise."""
    if _copies_stored_values(layer):
        return same_encoding(layer.sources[0], layer.results[0])
    is_integer_lstm = (
        isinstance(layer, Gated) and layer.sources[0].dtype.is_quantised and layer.tensors["cell_bias"].dtype is S32
    )
    return bool(layer.sources and layer.results) and not is_integer_lstm and not layer.converts


def _recoded(w: Wiring, new: Mapping[str, TensorInfo], change: Change) -> Step | None:
    """The layer with some tensors stored otherwise, between conversions."""
    layer, old = w.layer, w.layer.tensors
    new = {name: with_encoding(old[name], like) for name, like in new.items() if not same_encoding(old[name], like)}
    if not new or not _keeps_real_values(layer):
        return None
    fields: dict[str, Any] = {}
    if isinstance(layer, layers.Pad) and "output" in new:
        before, after, value = layer.output, new["output"], layer.descriptor.pad_value
        if not math.isfinite(value) and (before.is_scaled or after.is_scaled):
            return None
        if after.is_scaled and not after.scale > 0:
            return None
        real = (int(value) - before.offset) * before.scale if before.is_scaled else value
        fields["pad_value"] = round(real / after.scale) + after.offset if after.is_scaled else real
    if isinstance(layer, layers.ArgMinMax) and "output" in new:
        fields["output_type"] = new["output"].dtype
    values = {name: w.convert(name, new[name]) for name in w.inputs if name in new}
    results = [new.get(name, info) for name, info in old.items() if name not in w.inputs]
    return w.done(w.again(values, results, **fields), change, exportable=True)


def _retyped(w: Wiring, choose: Callable[[TensorInfo], TensorInfo | None], change: Change) -> Step | None:
    return _recoded(w, {name: like for name, info in _data(w.layer).items() if (like := choose(info))}, change)


def _bias_for(source: TensorInfo, weights: TensorInfo) -> TensorInfo:
    if source.dtype.is_float:
        return TensorInfo((), source.dtype)
    if weights.scales:
        return TensorInfo((), S32, scales=[source.scale * scale for scale in weights.scales], quantization_dim=0)
    return TensorInfo((), S32, source.scale * weights.scale)


@rewrite(Layer)
def in_float32(w: Wiring, layer: Layer) -> Step | None:
    if not layer.sources:
        return None
    data = _data(layer)
    others = [name for name, info in data.items() if info.dtype is not F32]
    if layer.sources[0].dtype is F32 and all(name in w.inputs and w.is_weight(name) for name in others):
        advice = "Export without dynamic-range quantisation of this layer: keep its weights in float32 or float16."
        deviation = rounding(*layer.results) | provided("LiteRT's hybrid kernels also round the input; this does not.")
        return _retyped(w, lambda _: _FLOAT, Change("Dequantise the weights", advice, deviation))
    deviation = rounding(*layer.results)
    if any(info.dtype in (S32, S64) and not info.is_scaled for info in data.values()):
        deviation |= provided("This holds for integers up to 16,777,216.")
    advice = "Leave this layer in float32: exclude it from quantisation, or cast its inputs before it."
    return _retyped(w, lambda _: _FLOAT, Change("Compute it in Float32", advice, deviation))


@rewrite(Layer)
def in_signed32(w: Wiring, layer: Layer) -> Step | None:
    narrow = {name: info.replace(dtype=S32) for name, info in layer.tensors.items() if info.dtype is S64}
    advice = "Use int32 for indices, integers and biases, such as output_type=tf.int32."
    return _recoded(w, narrow, Change("Use Signed32 for Signed64", advice, provided("The values must fit 32 bits.")))


def _as_8_bits(info: TensorInfo, dtype: DataType) -> TensorInfo | None:
    """The same real values in an asymmetric 8-bit type."""
    if info.dtype not in (QU8, QS8, QSYMM8) or info.scales:
        return None
    return info.replace(dtype=dtype, offset=info.offset + dtype.limits[0] - info.dtype.limits[0])


@rewrite(Layer)
def in_int8(w: Wiring, layer: Layer) -> Step | None:
    advice = "Quantise to int8 with a zero point, as LiteRT's full-integer scheme does."
    return _retyped(w, lambda info: _as_8_bits(info, QS8), Change("Store the same values as QAsymmS8", advice))


@rewrite(Layer)
def from_int16(w: Wiring, layer: Layer) -> Step | None:
    new = {n: TensorInfo((), QS8, info.scale * 256) for n, info in _data(layer).items() if info.dtype is QSYMM16}
    if isinstance(layer, Weighted) and layer.biases and "input" in new:
        new["biases"] = _bias_for(new["input"], new.get("weights", layer.weights))
    advice = "Export with full-integer int8 quantisation in place of int16x8, and measure the accuracy again."
    return _recoded(w, new, Change("Quantise to 8 bits", advice, unbounded("Each step is 256 times as coarse.")))


@rewrite(Weighted)
def weights_like_input(w: Wiring, layer: Weighted) -> Step | None:
    source, weights = layer.input, layer.weights
    if source.dtype not in QASYMM8 or not weights.dtype.is_quantised:
        return None
    single = _as_8_bits(weights.replace(scale=max(weights.scales or [weights.scale])), source.dtype)
    if not single:
        return None
    if not weights.scales:
        advice = "Quantise the weights per channel, or give them the input's type and a zero point."
        return _recoded(w, {"weights": single}, Change(f"Store the same weights as {source.dtype}", advice))
    new = {"weights": single} | ({"biases": _bias_for(source, single)} if layer.biases else {})
    coarser = unbounded(f"Each weight moves by up to {single.scale / 2:.3g}.")
    advice = "Turn off per-channel quantisation for this layer."
    return _recoded(w, new, Change("Give the weights one scale", advice, coarser))


@rewrite(Weighted)
def biases_like_products(w: Wiring, layer: Weighted) -> Step | None:
    if not layer.biases or not w.is_weight("biases") or not any(f.subject == "biases" for f in w.findings):
        return None
    like = _bias_for(layer.input, layer.weights)
    moved = Deviation(max(like.scales or [like.scale]) if like.is_scaled else 0) + rounding(layer.output)
    advice = "Store biases in the input's float type, or as int32 with input scale × weights scale."
    return _recoded(w, {"biases": like}, Change(f"Store the biases as {like.dtype}, as the sums are", advice, moved))


def _covers(outer: TensorInfo, inner: TensorInfo) -> bool:
    (low, high), (least, most) = ([(n - t.offset) * t.scale for n in t.dtype.limits] for t in (outer, inner))
    return low <= least and most <= high


def _stays_within_input(layer: Layer) -> bool:
    """Whether each output value is one of the input's, or lies between some."""
    if isinstance(layer, layers.Reduce):
        return layer.descriptor.reduce_operation in ("Max", "Min", "Mean")
    return (layer.moves_values and layer.family != "structure") or isinstance(layer, layers.Resize | layers.Mean)


@rewrite(Layer)
def wanted_quantisation(w: Wiring, layer: Layer) -> Step | None:
    """Gives each tensor the scale and offset that a rule asks for."""
    old, asked = layer.tensors, [f for f in w.findings if "wanted_scale" in f.values and f.subject in layer.tensors]
    new = {
        f.subject: old[f.subject].replace(scale=f.values["wanted_scale"], offset=f.values["wanted_offset"])
        for f in asked
    }
    if not new:
        return None
    first = next(iter(new.values()))
    description = f"Give the {' and '.join(new)} scale {first.scale:.6g} and offset {first.offset}"
    advice = "Set that quantisation at export; a current LiteRT converter chooses it by itself."
    if _copies_stored_values(layer):
        return w.amended(layer.replace(**new), Change(description, advice, STORED_VALUES))
    if asked[0].is_about(Tag.FIXED_QUANTISATION) or all(
        _covers(info, old[name])
        or (name not in w.inputs and _stays_within_input(layer))
        or (_covers(info, layer.results[0]) and _stays_within_input(layer))
        for name, info in new.items()
    ):
        deviation = rounding(first) + rounding(*layer.results)
    else:
        deviation = unbounded("Values outside the new range saturate.")
    return _recoded(w, new, Change(description, advice, deviation))


@rewrite(layers.Concat, layers.Stack)
def joined_in_one_encoding(w: Wiring, layer: layers.Concat | layers.Stack) -> Step | None:
    advice = "Quantise all that is joined with one scale and zero point."
    change = Change("Give the inputs the output's quantisation", advice, rounding(layer.output))
    return _recoded(w, dict.fromkeys(w.inputs, layer.output), change)


@rewrite(layers.Cast, layers.Quantize, layers.Dequantize)
def through_float32(w: Wiring, layer: layers.Cast | layers.Quantize | layers.Dequantize) -> Step | None:
    source, result = layer.input.dtype, layer.output.dtype
    change = Change("Convert by way of Float32", "Keep this part of the model in float32.")
    if {source, result} == {F16, F32}:
        kind = layers.ConvertFp16ToFp32 if source is F16 else layers.ConvertFp32ToFp16
        return w.done(w.add(kind, "input"), Change(f"Use {kind.kind}", change.at_export))
    if F32 in (source, result):
        return None
    if isinstance(layer, layers.Cast):
        if any(finding.rule is CAST_SATURATES for finding in w.findings):
            return None  # A detour would only hide that.
        if source in (S32, S64):
            change = replace(
                change, deviation=provided("This holds for integers up to 16,777,216 that fit the output.")
            )
        wide = w.add(layers.Cast, "input", output=layer.input.with_dtype(F32).replace(constant=False))
        return w.done(w.add(layers.Cast, wide, output=layer.output), change)
    return w.done(w.convert("input", _FLOAT), change)


@rewrite(layers.Cast)
def cast_as_comparison(w: Wiring, layer: layers.Cast) -> Step | None:
    if not any(finding.rule is CAST_TO_BOOLEAN for finding in w.findings):
        return None
    zeros = w.numbers(np.zeros(layer.input.shape), "input")  # The parser does not broadcast for a comparison.
    change = Change("Compare with 0", "Write x != 0 in place of the cast.")
    return w.done(w.add(layers.Comparison, "input", zeros, operation="NotEqual"), change)


@rewrite(layers.Cast)
def through_signed32(w: Wiring, layer: layers.Cast) -> Step | None:
    if layer.input.dtype.is_float or layer.input.dtype is S64 or S32 in (layer.input.dtype, layer.output.dtype):
        return None
    wide = w.add(layers.Cast, "input", output=TensorInfo(layer.input.shape, S32))
    change = Change("Cast by way of Signed32", "Cast to int32 first.")
    return w.done(w.add(layers.Cast, wide, output=layer.output), change)


@rewrite(layers.Cast)
def cast_as_quantisation(w: Wiring, layer: layers.Cast) -> Step | None:
    """With a scale of 1 and no offset, stored values are real ones."""
    ends = layer.input.dtype, layer.output.dtype
    if not any(end.is_quantised for end in ends) or not all(end.is_quantised or end.is_float for end in ends):
        return None
    kind = layers.Quantize if layer.output.dtype.is_quantised else layers.Dequantize
    plain = kind(input=layer.input.with_dtype(ends[0]), output=layer.output.with_dtype(ends[1]))
    advice = "Give the integer tensors a scale of 1 and a zero point of 0."
    deviation = STORED_VALUES + (rounding(plain.output) if ends[0].is_float else EXACT)
    return w.amended(plain, Change(f"Use {kind.kind} with a scale of 1", advice, deviation))


@rewrite(layers.Cast, layers.Quantize)
def needless_conversion(w: Wiring, layer: layers.Cast | layers.Quantize) -> Step | None:
    change = Change("Drop the conversion, which changes nothing", "Remove it.")
    return w.done("input", change) if same_encoding(layer.input, layer.output) else None


@rewrite(layers.Quantize, layers.Dequantize)
def conversion_in_int8(w: Wiring, layer: layers.Quantize | layers.Dequantize) -> Step | None:
    def narrowed(info: TensorInfo) -> TensorInfo:
        if info.dtype is QSYMM16:
            return info.replace(dtype=QS8, scale=info.scale * 256, offset=0)
        return info.replace(dtype=QS8) if info.dtype is QSYMM8 and not info.scales else info

    is_wide = QSYMM16 in (layer.input.dtype, layer.output.dtype)
    deviation = unbounded("Each step is 256 times as coarse.") if is_wide else EXACT
    advice = "Quantise to int8 with a zero point, as LiteRT's full-integer scheme does."
    return w.amended(layer.map_tensors(narrowed), Change("Quantise to QAsymmS8", advice, deviation))


@rewrite(layers.Quantize, sound_shapes=True)
def quantised_by_lookup(w: Wiring, layer: layers.Quantize) -> Step | None:
    """No accelerated kernel computes QSymmS16 from another type, but Gather copies it from a table of every value."""
    result = layer.output
    if result.dtype is not QSYMM16 or result.scales or not result.scale > 0:
        return None
    low, high = QSYMM16.limits
    stored = np.arange(low, high + 1, dtype=QSYMM16.storage)
    table = w.constant("table", result.replace(shape=stored.shape), stored)
    steps = Term(w, w.reshape(w.convert("input", _FLOAT), (result.size,))) * (1 / result.scale)
    places = (steps + (result.offset - low + 0.5)).at_most(high - low).at_least(0)
    indices = w.add(layers.Cast, places.value, output=TensorInfo((result.size,), S32))
    change = Change("Look the int16 values up in a table", "Give the model float outputs.", rounding(result))
    return w.done(w.add(layers.Gather, table, indices), change)


@rewrite(Weighted)
def constant_weights(w: Wiring, layer: Weighted) -> Step | None:
    frozen: dict[str, Any] = {name: layer.tensors[name].replace(constant=True) for name in w.inputs[1:]}
    if isinstance(layer, layers.FullyConnected):
        frozen["constant_weights"] = True
    advice = "Freeze variables and fold what computes the weights, such as batch normalisation or a transpose."
    change = Change("Make the weights and biases constant", advice, provided("They must not depend on the input."))
    return w.amended(layer.replace(**frozen), change)


@rewrite(Layer)
def static_shapes(w: Wiring, layer: Layer) -> Step | None:
    def closed(info: TensorInfo) -> TensorInfo:
        return info.replace(shape=[1 if size == UNKNOWN else size for size in info.shape]) if info.rank else info

    advice = "Export with static shapes, batch included. Any size will do in place of 1."
    return w.amended(layer.map_tensors(closed), Change("Fix each open dimension at 1", advice))


@rewrite(Layer)
def inferred_output(w: Wiring, layer: Layer) -> Step | None:
    if len(layer.results) != 1 or not any(f.subject == "output" and f.is_about(Tag.SHAPE) for f in w.findings):
        return None
    (inferred,) = layer.infer_results()
    if inferred.size != layer.results[0].size and all(info.is_static for info in layer.sources):
        deviation = unbounded("The output has another size than was declared.")
    else:
        deviation = EXACT
    change = Change("Give the output the shape that follows from the inputs", "Export with inferred shapes.", deviation)
    return w.amended(layer.replace(output=layer.results[0].replace(shape=inferred.shape)), change)
