"""Writes .armnn files table by table, so that they can be of any feature version, or wrong."""

import numpy as np

import layerscope as ls
from layerscope_engine.formats.armnn.schema import SCHEMA
from layerscope_engine.formats.flatbuffer import Buffer, encode

IMAGE = (1, 4, 4, 2)
OLDEST = {"binding_ids_scheme": 0, "weights_layout_scheme": 0, "constant_tensors_as_inputs": 0}
_DATA = {1: "ByteData", 2: "ShortData", 4: "IntData", 8: "LongData"}


def info(shape, dtype="Float32", **encoding):
    """The table of a tensor. None stands for a size that is not known."""
    return {
        "dimensions": [size or 0 for size in shape],
        "dimension_specificity": [size is not None for size in shape],
        "data_type": dtype,
        **{f"quantization_{name}": value for name, value in encoding.items()},
    }


def constant(values, dtype="Float32", **encoding):
    data = {"data": Buffer.of(values.tobytes())}
    return {"info": info(values.shape, dtype, **encoding), "data_type": _DATA[values.itemsize], "data": data}


def floats(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


class Network:
    """A value is a layer's index and an output slot. Feature versions are today's unless they are given."""

    def __init__(self, **versions):
        self.versions = dict.fromkeys(OLDEST, 1) | versions
        self.layers, self.bases = [], []
        self._bound = {"Input": [], "Output": []}

    def add(self, kind, inputs, *outputs, name=None, **fields):
        """Adds a layer with these tables as its outputs and its other fields. Returns its first output."""
        index = len(self.layers)
        base = {
            "index": index,
            "layer_name": f"{kind.lower()}{index}" if name is None else name,
            "input_slots": [{"index": slot, "connection": source} for slot, source in enumerate(inputs)],
            "output_slots": [{"index": slot, "tensor_info": tensor} for slot, tensor in enumerate(outputs)],
        }
        self.bases.append(base)
        if kind in self._bound:
            base = {"base": base, "layer_binding_id": 100 + index}
            self._bound[kind].append(base)
        member = kind if kind.startswith("NEWER") else f"{kind}Layer"
        self.layers.append({"layer_type": member, "layer": {"base": base, **fields}})
        return index, 0

    def input(self, tensor=None, name=None):
        return self.add("Input", [], tensor or info(IMAGE), name=name)

    def constant(self, values, dtype="Float32", **encoding):
        stored = constant(values, dtype, **encoding)
        return self.add("Constant", [], stored["info"], input=stored)

    def output(self, *values, name=None):
        for value in values:
            self.add("Output", [value], name=name)
        return self

    def root(self):
        def ids(kind):
            by_binding = self.versions["binding_ids_scheme"]
            return [base["layer_binding_id"] if by_binding else base["base"]["index"] for base in self._bound[kind]]

        versions = self.versions if any(self.versions.values()) else None
        return {
            "layers": self.layers,
            "input_ids": ids("Input"),
            "output_ids": ids("Output"),
            "feature_versions": versions,
        }

    def to_bytes(self):
        return encode(SCHEMA, self.root())

    def save(self, folder):
        (path := folder / "model.armnn").write_bytes(self.to_bytes())
        return path


def inputs_for(model):
    """Seeded values by name: floats from 0.25 to 2, and any stored value of a narrow integer."""
    random, made = np.random.default_rng(0), {}
    for name in model.inputs:
        tensor = model.tensors[name]
        low, high = (0.25, 2) if tensor.dtype.is_float or tensor.dtype.itemsize > 2 else tensor.dtype.limits
        made[name] = random.uniform(low, high, np.abs(tensor.shape).astype(int)).astype(tensor.dtype.storage)
    return made


def saved_with_inputs(network, folder):
    path = network.save(folder)
    return path, inputs_for(ls.load(path))
