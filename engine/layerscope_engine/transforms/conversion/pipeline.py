"""The steps from a model of any format to a .tflite file's, in their order."""

from dataclasses import replace

from layerscope_engine.base.wording import listed
from layerscope_engine.formats.array_source import ArraySource
from layerscope_engine.formats.tflite import in_new_file
from layerscope_engine.graph import Model

from ..retyping import with_32_bit_integers, without_scalars
from .folding import with_folded_normalisations
from .integers import with_saturating_casts, without_negative_indices
from .layout import with_channels_last
from .legalising import in_fewer_dimensions, legalised, spelt_out
from .tensors import in_float32, with_one_signedness, with_true_constants


def converted(model: Model, *, channels_last: bool = False) -> Model:
    """Returns the model as a new .tflite file would hold it. Its `changes` say what it took.

    Args:
        model: A model of any format.
        channels_last: Whether inputs and outputs of four dimensions turn from channels first to channels last.
    """
    ending = ", with the channels of its inputs and outputs last" if channels_last else ""
    sentences = [f"Convert it to TfLite{ending}."]
    narrow = with_32_bit_integers(with_true_constants(model))
    if ends := [
        name for name in model.inputs + model.outputs if narrow.tensors[name].dtype != model.tensors[name].dtype
    ]:
        sentences.append(f"Use int32 in place of int64 for {listed(ends)}.")
    plain, expansions = spelt_out(with_one_signedness(in_float32(narrow)))
    simple = without_scalars(with_saturating_casts(with_folded_normalisations(plain)))
    if isinstance(model.source, ArraySource):
        simple = without_negative_indices(simple)
    ordered = with_channels_last(in_fewer_dimensions(simple), ends_too=channels_last)
    legal, rewrites = legalised(ordered)
    for change in dict.fromkeys(expansions + rewrites):
        if change.deviation.changes_values or change.deviation.caveats:
            sentences.append(f"{change.description}. {change.deviation}")
    return replace(in_new_file(legal), changes=(*model.changes, *dict.fromkeys(sentences)))
