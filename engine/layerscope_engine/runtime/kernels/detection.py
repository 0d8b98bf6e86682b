"""DetectionPostProcess. No step depends on the data, so nothing is read back from the device."""

import math

import torch
from torch import Tensor

from layerscope_engine import layers

from .images import padded
from .registry import kernel
from .storage import in_float

Descriptor = layers.DetectionPostProcessDescriptor


def _corners(encodings: Tensor, anchors: Tensor, d: Descriptor) -> Tensor:
    """Boxes as (top, left, bottom, right), from offsets to anchors that are (y, x, height, width)."""
    y, x, height, width = encodings[:, :4].unbind(-1)
    centres = torch.stack([y / d.scale_y, x / d.scale_x], -1) * anchors[:, 2:] + anchors[:, :2]
    halves = 0.5 * torch.stack([height / d.scale_h, width / d.scale_w], -1).exp() * anchors[:, 2:]
    return torch.cat([centres - halves, centres + halves], -1)


def _suppress(boxes: Tensor, scores: Tensor, count: int, d: Descriptor) -> tuple[Tensor, Tensor]:
    """For each row of scores, the best `count` boxes that do not overlap, and their scores: -inf past the last."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(-1)
    remaining = scores.masked_fill(~(scores >= d.nms_score_threshold), -math.inf)
    kept = scores.new_zeros((len(scores), min(count, len(boxes))), dtype=torch.int64)
    kept_scores = scores.new_empty(kept.shape)
    for turn in range(kept.shape[1]):
        kept_scores[:, turn], kept[:, turn] = remaining.max(-1)
        best = kept[:, turn, None]
        sides = torch.minimum(boxes[best, 2:], boxes[:, 2:]) - torch.maximum(boxes[best, :2], boxes[:, :2])
        shared = sides.clamp(min=0).prod(-1)
        overlapping = shared / (areas[best] + areas - shared) > d.nms_iou_threshold
        remaining = remaining.masked_fill(overlapping, -math.inf).scatter(-1, best, -math.inf)
    return kept, kept_scores


def _by_class(boxes: Tensor, scores: Tensor, d: Descriptor) -> tuple[Tensor, Tensor, Tensor]:
    """Suppresses within each class, then keeps the best of all. Gives box indices, classes and scores."""
    kept, kept_scores = _suppress(boxes, scores.T, min(d.detections_per_class, d.max_detections), d)
    order = kept_scores.flatten().argsort(descending=True, stable=True)[: d.max_detections]
    return kept.flatten()[order], order // max(kept.shape[1], 1), kept_scores.flatten()[order]


def _by_box(boxes: Tensor, scores: Tensor, d: Descriptor) -> tuple[Tensor, Tensor, Tensor]:
    """Suppresses once, by each box's best score, and lists the best classes of each box that is left."""
    (kept,), (best,) = _suppress(boxes, scores.amax(-1)[None], d.max_detections, d)
    ranked, classes = scores[kept].sort(descending=True, stable=True)
    count = min(d.max_classes_per_detection, d.num_classes)
    ranked = ranked[:, :count].masked_fill(best[:, None] == -math.inf, -math.inf)
    return kept[:, None].expand(-1, count).flatten(), classes[:, :count].flatten(), ranked.flatten()


@kernel(layers.DetectionPostProcess)
@in_float
def detection_post_process(
    layer: layers.DetectionPostProcess, encodings: Tensor, scores: Tensor, anchors: Tensor
) -> list[Tensor]:
    """Scores before the last `num_classes` are the background's. Of equal scores, the earlier box comes first."""
    d = layer.descriptor
    boxes = _corners(encodings.flatten(0, -2), anchors.reshape(-1, 4), d)
    scores = scores.reshape(len(boxes), -1)[:, -d.num_classes :]
    kept, classes, kept_scores = (_by_class if d.use_regular_nms else _by_box)(boxes, scores, d)
    found = kept_scores > -math.inf
    rows = torch.column_stack([boxes[kept], classes, kept_scores]).masked_fill(~found[:, None], 0)
    rows = padded(rows, [(0, layer.detection_scores.size - len(rows)), (0, 0)])
    return [rows[:, :4], rows[:, 4], rows[:, 5], found.sum()]
