"""Layers that hold a network together, and detection."""

from .tensors import makes, unary


@makes("Floor", "Debug", "MemCopy", "MemImport")
def plain(d, _):
    return unary(d, d.shape()), {}


@makes("Rank", "Shape")
def measure(d, layer):
    shape = d.shape()
    return {
        "input": d.tensor(shape, d.dtype()),
        "output": d.tensor([] if layer == "Rank" else [len(shape)], "Signed32"),
    }, {}


@makes("Fill")
def fill(d, _):
    shape = d.shape()
    return {"input": d.tensor([len(shape)], "Signed32", data=shape), "output": d.tensor(shape, d.dtype())}, {"value": 1}


@makes("Input", "Output", "Constant", "FakeQuantization", "PreCompiled")
def single(d, layer):
    return {"output" if layer in ("Output", "Constant") else "input": d.tensor(d.shape(), d.dtype())}, {}


@makes("StandIn", "Switch")
def opaque(d, layer):
    four = [d.like(source) for source in [d.tensor(d.shape(), d.dtype())] * 4]
    if layer == "Switch":
        return dict(zip(["input0", "input1", "output0", "output1"], four, strict=False)), {}
    return {"inputs": four[:2], "outputs": four[2:]}, {"num_inputs": 2, "num_outputs": 2}


@makes("DetectionPostProcess")
def detection(d, _):
    boxes, classes, most = d.choice([6, 12] if d.small else [6, 1917]), d.choice([2, 3]), d.choice([3, 5])
    source = d.tensor([1, boxes, 4], d.dtype())
    outputs = {
        "detection_boxes": [1, most, 4],
        "detection_classes": [1, most],
        "detection_scores": [1, most],
        "num_detections": [1],
    }
    return (
        {
            "box_encodings": source,
            "scores": d.like(source, [1, boxes, classes + 1]),
            "anchors": d.like(source, [boxes, 4]) | {"constant": True},
        }
        | {name: d.tensor(shape, "Float32") for name, shape in outputs.items()},
        {
            "max_detections": most,
            "max_classes_per_detection": 1,
            "detections_per_class": d.randint(1, 3),
            "nms_score_threshold": 0.1,
            "nms_iou_threshold": 0.5,
            "num_classes": classes,
            "use_regular_nms": d.maybe(),
            "scale_x": 10,
            "scale_y": 10,
            "scale_w": 5,
            "scale_h": 5,
        },
    )
