"""Fixes that are passes from a Model to a Model, since they take several operators together. They suit any format."""

from collections.abc import Sequence

from .idioms import selects_as_idioms
from .masks import booleans_as_masks
from .neighbours import concat_inputs_apart, mirror_pads_apart, splits_as_slices
from .outputs import detections_in_order
from .rewriter import Edited, Faults, ModelPass

MODEL_PASSES: Sequence[ModelPass] = (
    selects_as_idioms, booleans_as_masks, mirror_pads_apart, concat_inputs_apart, splits_as_slices, detections_in_order,
)  # fmt: skip
"""In the order to run them."""

__all__ = ["MODEL_PASSES", "Edited", "Faults", "ModelPass", "booleans_as_masks", "selects_as_idioms"]
