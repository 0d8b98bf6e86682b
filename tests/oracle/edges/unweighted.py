"""Layers without weights, with the mistakes and odd values that reach Compute Library's rarer branches."""

import json

from tests.oracle import draw

WEIGHTED = ("Convolution", "FullyConnected", "BatchMatMul", "Lstm")
LAYERS = [name for name in sorted(draw.MAKERS) if not any(word in name for word in WEIGHTED)]
# A list that is shorter than its partner is read out of bounds, so these change in length together, or are
# emptied, which crashes for certain.
PARTNERS = ("begin", "end", "stride", "size")
FIXED = ("view_origins", "view_sizes", "input_shape", "target_shape", "num_inputs", "num_outputs")


def tensors(case):
    return [tensor for _, tensor in draw.each_tensor(case)]


def retype_all(d, case):
    first, fresh = tensors(case)[0]["dtype"], d.tensor([], d.choice([*draw.DTYPES, "Float16", "Float16"]))
    for tensor in tensors(case):
        if tensor["dtype"] == first:
            shape = tensor["shape"]
            tensor.clear(), tensor.update(fresh | {"shape": shape})


def per_axis(d, case):
    scales = d.choice([[0.5], [0.5, 0.25], [1 / 256, 1 / 256]])
    for tensor in d.choice([tensors(case), [d.choice(tensors(case))]]):
        tensor.pop("scale", None), tensor.pop("offset", None)
        tensor.update(scales=scales, quantization_dim=0)


def odd_quantisation(d, case):
    tensor = d.choice(tensors(case))
    if "scales" not in tensor:
        tensor.update(d.choice([{"offset": 3}, {"offset": -1}, {"scale": -0.5}, {"scale": 0.0}, {"scale": 1e-9}]))


def odd_shape(d, case):
    tensor = d.choice(tensors(case))
    shape = tensor["shape"]
    tensor["shape"] = d.choice([[], [1], shape[::-1], [*shape, 1][:5], [1, 1, *shape][-5:], [2, *shape][-5:]])


def rerank_all(d, case):
    grow = d.maybe()
    for tensor in tensors(case):
        tensor["shape"] = [1, *tensor["shape"]][-5:] if grow else tensor["shape"][1:]


def set_size(d, case):
    axis, size = d.randint(1, 4), d.choice([0, 0, 1])
    for tensor in d.choice([tensors(case), [d.choice(tensors(case))]]):
        if len(tensor["shape"]) >= axis:
            tensor["shape"][-axis] = size


def fewer_tensors(d, case):
    for held in case["tensors"].values():
        if isinstance(held, list) and case["layer"] != "StandIn":
            del held[d.randint(1, len(held)) :]


def nudged(d, value, *, signed):
    if isinstance(value, bool):
        return not value
    if isinstance(value, list):
        chosen = d.randrange(len(value) or 1)
        return [nudged(d, item, signed=signed) if i == chosen else item for i, item in enumerate(value)]
    return d.choice([0, 1, value + 1, value + 3, -value - 1 if signed else max(value - 1, 0)])


def odd_field(d, case):
    fields = case["descriptor"]
    names = [name for name, value in fields.items() if name not in FIXED and not isinstance(value, str)]
    if "data_layout" in fields and d.maybe(0.2):
        fields["data_layout"] = d.choice(["NHWC", "NCHW", "NDHWC", "NCDHW"])
    elif "pool_type" in fields and d.maybe(0.2):
        fields.update({name: 0 for name in fields if name.startswith("stride")})
    elif "pad_value" in fields and d.maybe(0.3):
        fields["pad_value"] = d.choice([65519, -65520, 1e9])
    elif "dim_mappings" in fields and d.maybe(0.7):
        rank = d.randint(0, 5)
        fields["dim_mappings"] = d.sample(range(rank), rank)
    elif names:
        name = d.choice(names)
        signed = case["layer"] in ("StridedSlice", "Softmax", "LogSoftmax", "Gather", "ArgMinMax")
        fields[name] = nudged(d, fields[name], signed=signed)


def odd_list(d, case):
    fields, grow = case["descriptor"], d.maybe()
    if emptied := [name for name in ("block_shape", "end", "size") if name in fields and d.maybe(0.2)]:
        fields[emptied[0]] = []
    if emptied or case["layer"] == "SpaceToBatchNd":
        return
    if fields.get("begin") and not fields.get("end", fields.get("size")):
        return
    for name in (*PARTNERS, "pad_list", "multiples", "axis"):
        if isinstance(value := fields.get(name), list):
            fields[name] = [*value, *value[:1]][:5] if grow else value[1:]
    if isinstance(fields.get("axis"), list):
        d.shuffle(fields["axis"])


MUTATIONS = (
    draw.spoil, draw.spoil, retype_all, retype_all, per_axis, odd_quantisation, odd_shape, rerank_all, set_size,
    fewer_tensors, odd_field, odd_field, odd_field, odd_list,
)  # fmt: skip


def cases(seed, count):
    for number in range(count * len(LAYERS) // 4):
        d = draw.Draw(f"{seed}/unweighted/{number}")
        while True:
            layer = d.choice(LAYERS)
            held, descriptor = draw.MAKERS[layer](d, layer)
            if descriptor or d.maybe(0.4):
                break
        case = json.loads(json.dumps({"layer": layer, "tensors": held, "descriptor": descriptor}))
        for tensor in tensors(case):
            tensor.pop("data", None)
        for mutate in d.choices(MUTATIONS, k=d.choice([1, 1, 2, 2, 3])):
            mutate(d, case)
        yield {"id": f"{layer}-unweighted{number}", "spoiled": True} | case
