"""Fixes that are passes from a Model to a Model, since they take several operators together. Most suit any format."""

from collections.abc import Sequence

from .idioms import selects_as_idioms
from .integers import int32_at_ends, int32_inside
from .lstms import lstms_unrolled, stateful_lstms_unrolled
from .masks import booleans_as_masks
from .neighbours import (
    concat_inputs_apart,
    concat_inputs_sliced,
    constants_apart,
    gpu_fusions_apart,
    mirror_pads_apart,
    splits_as_slices,
)
from .outputs import detections_in_order, unread_inputs_echoed
from .ranks import in_five_dimensions, scalars_as_vectors
from .rewriter import Edited, Faults, ModelPass

MODEL_PASSES: Sequence[ModelPass] = (
    in_five_dimensions, selects_as_idioms, int32_inside, booleans_as_masks, mirror_pads_apart, concat_inputs_apart,
    concat_inputs_sliced, splits_as_slices, gpu_fusions_apart, constants_apart,
    detections_in_order, stateful_lstms_unrolled, unread_inputs_echoed,
)  # fmt: skip
"""In the order to run them."""
LAST_RESORTS: Sequence[ModelPass] = (int32_at_ends, scalars_as_vectors, lstms_unrolled)
"""These run after those, and are told only of the operators that nothing else mends."""

__all__ = ["LAST_RESORTS", "MODEL_PASSES", "Edited", "Faults", "ModelPass", "booleans_as_masks", "selects_as_idioms"]
