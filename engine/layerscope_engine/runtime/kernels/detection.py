"""DetectionPostProcess. On a GPU no step depends on the data, so nothing is read back from the device."""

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


def _suppress(
    boxes: Tensor, scores: Tensor, count: int, most_of_a_row: int, d: Descriptor
) -> tuple[Tensor, Tensor, Tensor]:
    """Takes the best `count` scores whose boxes do not overlap a better one's in the same row.

    Each turn takes the best that is left in any row, and works on that row alone. It returns the boxes' indices, their
    rows and their scores, which are -inf past the last.
    """
    geometry = torch.cat([boxes.T, (boxes[:, 2:] - boxes[:, :2]).prod(1)[None]])
    low, high, areas = geometry.split(2)
    remaining = scores.masked_fill(~(scores >= d.nms_score_threshold), -math.inf).contiguous()
    best_of_row, room = remaining.amax(-1), torch.full((len(scores),), most_of_a_row, device=scores.device)
    kept, rows = (
        scores.new_zeros(min(count, len(scores) * min(most_of_a_row, len(boxes))), dtype=torch.int64) for _ in range(2)
    )
    kept_scores = scores.new_full(kept.shape, -math.inf)
    for turn in range(len(kept)):
        score, row = best_of_row.max(0, keepdim=True)
        if score.device.type == "cpu" and score == -math.inf:
            break
        left = remaining.index_select(0, row)
        best = left.argmax(1)
        kept[turn : turn + 1], rows[turn : turn + 1], kept_scores[turn : turn + 1] = best, row, score
        own_low, own_high, own_area = geometry.index_select(1, best).split(2)
        shared = (torch.minimum(own_high, high) - torch.maximum(own_low, low)).clamp_(min=0).prod(0, keepdim=True)
        dropped = shared / (own_area + areas - shared) > d.nms_iou_threshold
        if most_of_a_row < len(kept):
            room[row] -= 1
            dropped |= room[row] <= 0
        left.masked_fill_(dropped, -math.inf).index_fill_(1, best, -math.inf)
        remaining.index_copy_(0, row, left)
        best_of_row.index_copy_(0, row, left.amax(1))
    return kept, rows, kept_scores


def _by_class(boxes: Tensor, scores: Tensor, d: Descriptor) -> tuple[Tensor, Tensor, Tensor]:
    """Suppresses within each class, and keeps the best of all. Gives box indices, classes and scores."""
    return _suppress(boxes, scores.T, d.max_detections, d.detections_per_class, d)


def _by_box(boxes: Tensor, scores: Tensor, d: Descriptor) -> tuple[Tensor, Tensor, Tensor]:
    """Suppresses once, by each box's best score, and lists the best classes of each box that is left."""
    kept, _, best = _suppress(boxes, scores.amax(-1)[None], d.max_detections, d.max_detections, d)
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
