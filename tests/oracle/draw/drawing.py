"""Whole cases: sound, spoiled, or with data."""

import math

from .tensors import MAKERS, RANGES, Draw


def each_tensor(case):
    for name, held in case["tensors"].items():
        for tensor in held if isinstance(held, list) else [held]:
            yield name, tensor


def spoil(d, case):
    """Makes one of the mistakes that a person makes when typing a layer in."""
    _, tensor = d.choice(list(each_tensor(case)))
    shape, mistake = tensor["shape"], d.choice(["dtype", "dtype", "dtype", "size", "rank", "scale"])
    if mistake == "dtype" or not shape:
        fresh = d.tensor(shape, d.dtype()) | {key: True for key in tensor if key == "constant"}
        tensor.clear(), tensor.update(fresh)
    elif mistake == "size":
        shape[d.randrange(len(shape))] += d.randint(1, 2)
    elif mistake == "rank":
        tensor["shape"] = shape[1:] if len(shape) == 5 or (len(shape) > 1 and d.maybe()) else [1, *shape]
    elif "scales" not in tensor:
        tensor["scale"] = d.choice([0.0, 0.5, 4.0])


def fill_data(d, case):
    """Gives every input values, kept inside the domain of the layer's function."""
    function = case["descriptor"].get("function") or case["descriptor"].get("operation") or case["layer"]
    for name, tensor in each_tensor(case):
        is_result = (
            name.endswith("_out")
            or name.startswith("detection")
            or name in ("output", "outputs", "output0", "output1", "scratch_buffer", "num_detections")
        )
        if is_result or "data" in tensor:
            continue
        positive = (
            function in ("Sqrt", "Rsqrt", "Log", "Power")
            or name in ("var", "anchors", "scores")
            or (function in ("Div", "Division") and name == "input1")
        )
        count = math.prod(tensor["shape"])
        if tensor["dtype"] in RANGES:
            low, high = RANGES[tensor["dtype"]]
            low = min(tensor.get("offset", 0) + 1, high) if positive else low
            tensor["data"] = [d.randint(low, min(high, low + 4) if function == "Power" else high) for _ in range(count)]
        else:
            tensor["data"] = [d.randint(8 if positive else -256, 256) / 128 for _ in range(count)]


def cases(seed, per_layer, with_data=False, layers=None):
    """Layers with many options get proportionally more cases. A quarter of those without data are spoiled."""
    heavy = {
        "Convolution2d": 5,
        "DepthwiseConvolution2d": 4,
        "Pooling2d": 4,
        "Activation": 4,
        "ElementwiseBinary": 5,
        "FullyConnected": 3,
        "ElementwiseUnary": 3,
        "Reduce": 3,
        "TransposeConvolution2d": 3,
        "Resize": 2,
        "BatchMatMul": 2,
        "Cast": 2,
        "Softmax": 2,
    }
    for layer in layers or sorted(MAKERS):
        for number in range(per_layer * heavy.get(layer, 1)):
            d = Draw(f"{seed}/{layer}/{number}")
            d.small = with_data
            tensors, descriptor = MAKERS[layer](d, layer)
            case = {"id": f"{layer}-{number}", "layer": layer, "tensors": tensors, "descriptor": descriptor}
            if with_data:
                fill_data(d, case)
            else:
                for _, tensor in each_tensor(case):
                    tensor["shape"] = list(tensor["shape"])
                    tensor.pop("data", None)
                if d.maybe(0.25):
                    spoil(d, case)
                    case["spoiled"] = True
            yield case
