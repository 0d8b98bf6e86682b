"""Small drawn layers with one mistake each, in a tensor or a field. Many pass the check and then do not load."""

import copy

from tests.oracle import draw

LAYOUTS = ["NCHW", "NHWC", "NDHWC", "NCDHW"]
OPTIONAL = ("biases", "input_gate_bias", "projection_weights", "cell_to_forget_weights", "cell_layer_norm_weights")


def any_tensor(d, case):
    return d.choice(list(draw.each_tensor(case)))[1]


def nudged(d, value, resize):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return d.choice([0, value + 1, value + 2, value + 4])
    if isinstance(value, float):
        return d.choice([0.0, -1.0, 2.0])
    if isinstance(value, list) and value:
        if resize and len(value) > 2 and d.maybe(0.2):
            return d.choice([value[1:], [*value, value[-1]]])
        at = d.randrange(len(value))
        return [*value[:at], nudged(d, value[at], resize), *value[at + 1 :]]
    return d.choice(LAYOUTS) if value in LAYOUTS else value


def wrong_field(d, case):
    """Views keep their lengths: Arm NN's descriptors cannot hold ragged ones."""
    if fields := case["descriptor"]:
        name = d.choice(sorted(fields))
        fields[name] = -1.0 if name.startswith("clipping") else nudged(d, fields[name], not name.startswith("view_"))


def wrong_quantisation(d, case):
    tensor = any_tensor(d, case)
    tensor.pop("scales", None), tensor.pop("quantization_dim", None)
    tensor.update(d.choice([{"scale": 0.0}, {"offset": 3}, {"offset": 300}]))


def per_axis(d, case):
    tensor = any_tensor(d, case)
    if tensor["shape"] and tensor["dtype"] in (*draw.QUANTISED, "Signed32"):
        axis, scale = d.randrange(len(tensor["shape"])), tensor.pop("scale", 0.01)
        tensor.pop("offset", None)
        tensor.update(scales=[scale] * (tensor["shape"][axis] + d.maybe(0.2)), quantization_dim=axis)


def scalars(d, case):
    for _, tensor in draw.each_tensor(case):
        if "scales" not in tensor and d.maybe(0.7):
            tensor["shape"] = d.choice([[], [], [1]])


def other_rank(d, case):
    lead = d.choice([None, [1], [1, 1]])
    for _, tensor in draw.each_tensor(case):
        if not tensor.get("constant"):
            tensor["shape"] = lead + tensor["shape"] if lead else tensor["shape"][1:]


def constant(d, case):
    name, tensor = next(draw.each_tensor(case))
    if name.startswith("input"):
        tensor["constant"] = True


def missing(d, case):
    if present := [name for name in OPTIONAL if name in case["tensors"] and case["layer"] != "QuantizedLstm"]:
        del case["tensors"][d.choice(present)]


def open_shape(d, case):
    for _, tensor in list(draw.each_tensor(case))[: d.choice([1, 99])]:
        if tensor["shape"] and not tensor.get("constant"):
            tensor["shape"] = d.choice([None, *[[None, *tensor["shape"][1:]]] * 3])


MISTAKES = [wrong_field] * 5 + [draw.spoil] * 4 + [wrong_quantisation] * 2
MISTAKES += [per_axis, scalars, other_rank, constant, missing, open_shape]


def cases(seed, count):
    for sound in draw.cases(f"{seed}/mistakes", max(count // 4, 1), with_data=True):
        d = draw.Draw(f"{seed}/mistakes/{sound['id']}")
        case = {"layer": sound["layer"], "descriptor": copy.deepcopy(sound["descriptor"]), "tensors": {}}
        for name, held in sound["tensors"].items():
            bare = [
                {key: copy.copy(value) for key, value in tensor.items() if key != "data"}
                for tensor in (held if isinstance(held, list) else [held])
            ]
            case["tensors"][name] = bare if isinstance(held, list) else bare[0]
        d.choice(MISTAKES)(d, case)
        yield case
