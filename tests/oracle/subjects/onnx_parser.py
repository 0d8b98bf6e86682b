"""Compares the ONNX parser's route with the real parser (see setup-onnx) on drawn graphs, and records it for replay."""

import json
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import layerscope as ls
from tests.helpers.onnx.graphs import Net, onnx_runtime

from .. import oracle
from ..recordings import FOLDER, save

PROBE = oracle.HOME / "onnx" / "probe"
RECORDING = FOLDER / "onnx_parser.jsonl.gz"
COUNT = 300
RECORDED = ("0", 200)
BACKENDS = "CpuAcc,CpuRef"


class Drawing:
    """A chain of a few operators, mostly ones that the parser knows, in the forms that exporters give them."""

    def __init__(self, seed):
        self.seed = seed
        self.r = r = random.Random(seed)
        self.n = Net(r.choice([10, 10, 13]), r.getrandbits(32))
        self.shape = r.choice([(1, 4, 6, 5)] * 4 + [(2, 4, 5, 5), (2, 6), (1, 6), (3, 3), (2, 4, 6)])
        is_open = r.random() < 0.15
        self.x = self.n.given(self.n.random(*self.shape), ("batch", *self.shape[1:]) if is_open else None, "x")
        self.shared = {}

    def chance(self, share):
        return self.r.random() < share

    def held(self, values, as_operator=0.08):
        """An initialiser or a Constant, in bytes or as a list of numbers."""
        values = np.asarray(values)
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        listed = helper.make_tensor("", kind, values.shape, values.ravel().tolist())
        tensor = listed if self.chance(0.5) else numpy_helper.from_array(values)
        if self.chance(as_operator):
            return self.n.Constant(value=tensor)
        tensor.name = f"{len(self.n.initialisers) + 3}" if self.chance(0.3) else f"c{len(self.n.initialisers)}"
        self.n.initialisers.append(tensor)
        return tensor.name

    def w(self, *shape, **options):
        if shape not in self.shared or self.chance(0.6):
            self.shared[shape] = self.held(self.n.random(*shape), **options)
        return self.shared[shape]

    def sliding(self, sides):
        r, options = self.r, {"strides": [self.r.choice([1, 2])] * sides}
        if self.chance(0.3):
            return options | {"auto_pad": r.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
        return options | ({"pads": [r.choice([0, 1]) for _ in range(2 * sides)]} if self.chance(0.6) else {})

    def step(self):
        n, r, x, shape = self.n, self.r, self.x, self.shape
        sides, rank, last = len(shape) - 2, len(shape), shape[-1]
        kinds = ["unary", "clip", "add", "add", "product", "concat", "gather", "flatten", "reshape", "unsqueeze"]
        match r.choice(
            kinds + ["conv", "conv", "conv", "pool", "pool", "norm"] * (sides > 0) + ["gemm"] * 4 * (rank == 2)
        ):
            case "unary":
                return n.op(r.choice(["Relu", "Sigmoid", "Tanh", "LeakyRelu", "GlobalAveragePool", "Neg"]), x)
            case "clip" if n.opset < 11:
                return n.Clip(x, **r.choice([{"min": 0.0, "max": 0.5}, {"max": 0.25}]))
            case "clip":
                return n.Clip(x, *[self.held(np.float32(bound)) for bound in (0, 0.5)[: r.choice([1, 2, 2])]])
            case "add":
                other = r.choice([shape, shape[1:], (last,), (1,) * rank, ()])
                return n.Add(*r.sample([x, r.choice([self.w, self.w, n.x])(*other) if self.chance(0.8) else x], 2))
            case "product" if rank == 2 and self.chance(0.2):
                return n.MatMul(self.w(shape[0], shape[0]), x)
            case "product":
                y = n.MatMul(x, self.w(last, 3) if self.chance(0.9) else n.x(last, 3))
                return n.Add(y, self.w(*r.choice([(3,), (3,), (1, 3), (1,)]))) if self.chance(0.6) else y
            case "gemm":
                flip, bias = r.choice([0, 1]), r.choice([[], [(3,)], [(3,)], [(1, 3)], [(1,)], [(shape[0], 3)]])
                make = self.w if self.chance(0.85) else n.x
                scales = {"alpha": r.choice([1.0, 1.0, 0.5]), "beta": r.choice([1.0, 1.0, 2.0])}
                return n.Gemm(
                    x, make(*[(last, 3), (3, last)][flip]), *[self.w(*b) for b in bias], transB=flip, **scales
                )
            case "concat":
                other = x if self.chance(0.5) else self.w(*shape, as_operator=0.6)
                return n.Concat(x, other, axis=r.randrange(-rank, rank))
            case "gather":
                return n.Gather(x, self.held(r.choice([0, [0, 0], [-1], [[0]]]), 0.8), axis=r.randrange(-rank, rank))
            case "flatten":
                return n.Flatten(x, axis=r.choice([1, 1, 0, rank]))
            case "reshape" if self.chance(0.3):
                batch = n.Gather(n.Shape(x), self.held([0], 1))
                return n.Reshape(x, n.Concat(batch, self.held([-1], 1), axis=0))
            case "reshape":
                return n.Reshape(x, self.held(r.choice([[0, -1], [-1], [shape[0], 1, -1, 1]]), 0.3))
            case "unsqueeze":
                axes = [r.choice([0, 1, 1, -1])]
                return n.Unsqueeze(x, axes=axes) if n.opset < 13 else n.Unsqueeze(x, self.held(axes, 0.3))
            case "conv":
                groups, options = r.choice([1, 1, shape[1], shape[1], 2]), self.sliding(sides)
                if "auto_pad" not in options and self.chance(0.2):
                    options["dilations"] = [2] * sides
                weights, bias = self.w(groups * 2, shape[1] // groups, *[2] * sides), self.chance(0.6)
                return n.Conv(x, weights, *[self.w(groups * 2)] * bias, group=groups, **options)
            case "pool" if min(shape[2:]) > 1:
                kind = r.choice(["MaxPool", "AveragePool"])
                options = self.sliding(sides) | {"kernel_shape": [2] * sides, "ceil_mode": int(self.chance(0.25))}
                return n.op(
                    kind, x, **options, **({"count_include_pad": 1} if kind[0] == "A" and self.chance(0.5) else {})
                )
        spread = self.held(np.abs(n.random(shape[1])) + 1)
        return n.BatchNormalization(x, *[self.w(shape[1]) for _ in range(3)], spread)

    def model(self):
        """With the shapes between operators declared, as shape inference leaves them, or only those of the outputs."""
        for _ in range(self.r.choice([1, 1, 2, 3])):
            self.x = self.step()
            fixed = self.n.model(self.x)
            for size in fixed.graph.input[0].type.tensor_type.shape.dim[:1]:
                size.dim_value = len(self.n.feed["x"])
            inferred = onnx.shape_inference.infer_shapes(fixed, strict_mode=True, data_prop=True)
            self.shape = tuple(size.dim_value or 1 for size in inferred.graph.output[0].type.tensor_type.shape.dim)
        model = onnx.shape_inference.infer_shapes(self.n.model(self.x), data_prop=True)
        if self.chance(0.5):
            model.graph.ClearField("value_info")
        self.spoil(model.graph, self.r.randrange(30))
        return model

    def spoil(self, graph, way):
        """Valid files that exporters and editors leave behind."""
        declared = self.r.choice([*graph.output, *graph.value_info]).type.tensor_type
        if way == 0:
            declared.ClearField("shape")
        elif way == 1 and declared.shape.dim:
            declared.shape.dim[0].dim_param = "open"
        elif way == 2:
            graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
        elif way == 3:
            graph.node.reverse()
        elif way == 4:
            graph.initializer.append(numpy_helper.from_array(np.ones(2, self.r.choice(["f2", "u1", "i4"])), "unread"))
        elif way == 5:
            graph.initializer.append(numpy_helper.from_array(np.ones([1] * 6, "f4"), "unread"))
        elif way == 6:
            graph.input.extend(helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer)

    def saved(self, folder):
        path, model = Path(folder, f"{self.seed}.onnx"), self.model()
        onnx.save(model, path, save_as_external_data=self.chance(0.03), location=f"{self.seed}.bin", size_threshold=100)
        return path, self.n.feed


def drawn(seed, folder):
    """The file and its inputs, or None if the drawing is not a valid model."""
    try:
        path, feed = Drawing(seed).saved(folder)
        return path, feed, onnx_runtime(path, feed)
    except Exception:
        return None


def ask(files):
    """What the real Arm NN does with each file and its inputs, and whether it gives the expected outputs."""
    questions = [
        {
            "path": str(path),
            "inputs": {name: {"shape": x.shape, "data": x.ravel().tolist()} for name, x in feed.items()},
            "outputs": [output.name for output in onnx.load(path, load_external_data=False).graph.output],
        }
        for path, feed, _ in files
    ]
    done = subprocess.run(
        [*oracle.emulator("armv8.0"), PROBE, BACKENDS], input="".join(json.dumps(q) + "\n" for q in questions),
        text=True, capture_output=True, errors="replace", check=True,
    )  # fmt: skip
    for (_, _, expected), answer in zip(files, map(json.loads, done.stdout.splitlines()), strict=True):
        if "outputs" not in answer:
            yield {
                "runs": False,
                "error": (answer.get("throws") or answer["crashes"]).partition(" at function")[0][:120],
            }
            continue
        pairs = [(np.array(got, float), e.ravel()) for got, e in zip(answer["outputs"], expected, strict=True)]
        right = all(got.shape == wanted.shape and np.allclose(got, wanted, 1e-3, 1e-3) for got, wanted in pairs)
        placed = [(layer["layer"], layer["backend"]) for layer in oracle.placed_layers(answer["dot"])]
        yield {"runs": True, "right": right, "layers": _counted(placed)}


def _counted(placed):
    return dict(Counter(f"{kind}@{at}" for kind, at in placed if kind not in ("Input", "Output", "Constant")))


def difference(truth, path, feed):
    """How the plan differs from the real answer, or None. A warning that the values do not bear out is allowed."""
    model = ls.load(path, {name: x.shape for name, x in feed.items()})
    plan = ls.plan(model, BACKENDS.split(","), target="armv8.0")
    if plan.runs != truth["runs"]:
        return f"Arm NN: {truth.get('error', 'runs')}; the plan: {[p for p in plan.problems if 'fails' in p.severity]}"
    if plan.runs and not truth["right"] and not plan.wrong_values:
        return "wrong values without a warning"
    layers = _counted((layer.kind, layer.backend) for layer in plan.layers)
    return f"Arm NN: {truth['layers']}; the plan: {layers}" if plan.runs and layers != truth["layers"] else None


def differences(seeds, recording=None):
    with tempfile.TemporaryDirectory() as folder:
        files = {seed: file for seed in seeds if (file := drawn(seed, folder))}
        truths = [{"seed": seed} | truth for seed, truth in zip(files, ask(files.values()), strict=True)]
        if recording:
            save(recording, truths)
        print(f"{len(truths):,} valid graphs, of which {sum(truth['runs'] for truth in truths):,} run")
        return {t["seed"]: found for t in truths if (found := difference(t, *files[t["seed"]][:2]))}


def compare(args, recording=None):
    misses = differences([f"{args.seed}-{number}" for number in range(args.count)], recording)
    for seed, found in misses.items():
        print(seed, found)
    print(f"{len(misses):,} differ")
    return bool(misses)


def record(args):
    return compare(args, RECORDING)
