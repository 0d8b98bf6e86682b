"""Layers that work value by value."""

from .tensors import QUANTISED, broadcast, makes, unary


@makes("Activation")
def activation(d, _):
    function = d.choice(
        [
            "Sigmoid",
            "TanH",
            "Linear",
            "ReLu",
            "BoundedReLu",
            "SoftReLu",
            "LeakyReLu",
            "Abs",
            "Sqrt",
            "Square",
            "Elu",
            "HardSwish",
        ]
    )
    a, b = {
        "TanH": (1, 1),
        "Linear": (0.5, 1),
        "BoundedReLu": d.choice([(6, 0), (1, -1)]),
        "LeakyReLu": (0.1, 0),
        "Elu": (1, 0),
    }.get(function, (0, 0))
    tensors = unary(d, d.shape(), same=0.5)
    if function in ("Sigmoid", "TanH"):
        tensors["output"] = d.fixed(tensors["input"], *((1 / 256, 0) if function == "Sigmoid" else (1 / 128, 128)))
    return tensors, {"function": function, "a": a, "b": b}


@makes("ElementwiseUnary")
def elementwise_unary(d, _):
    operation, tensors = (
        d.choice(["Abs", "Exp", "Sqrt", "Rsqrt", "Neg", "LogicalNot", "Log", "Sin", "Ceil"]),
        unary(d, d.shape()),
    )
    if operation == "LogicalNot" and d.maybe(0.7):
        tensors = {name: d.tensor(tensor["shape"], "Boolean") for name, tensor in tensors.items()}
    return tensors, {"operation": operation}


@makes(
    "ElementwiseBinary",
    "Comparison",
    "LogicalBinary",
    "Addition",
    "Subtraction",
    "Multiplication",
    "Division",
    "Maximum",
    "Minimum",
    "Merge",
)
def binary(d, layer):
    left, right, out = broadcast(d)
    first = d.tensor(left, "Boolean" if layer == "LogicalBinary" and d.maybe(0.8) else d.dtype())
    tensors = {
        "input0": first,
        "input1": d.like(first, right, 0.4),
        "output": d.tensor(out, "Boolean") if layer == "Comparison" else d.like(first, out, 0.3),
    }
    operations = {
        "ElementwiseBinary": "Add Div Maximum Minimum Mul Sub SqDiff Power",
        "LogicalBinary": "LogicalAnd LogicalOr",
        "Comparison": "Equal Greater GreaterOrEqual Less LessOrEqual NotEqual",
    }.get(layer)
    return tensors, {"operation": d.choice(operations.split())} if operations else {}


@makes("Prelu")
def prelu(d, _):
    tensors = unary(d, shape := d.shape(), same=0.4)
    alpha = d.choice([shape, shape[-1:], [1] * (len(shape) - 1) + shape[-1:], [1]])
    return tensors | {"alpha": d.like(tensors["input"], alpha, 0.2)}, {}


@makes("Cast", "Quantize", "Dequantize", "ConvertFp16ToFp32", "ConvertFp32ToFp16")
def conversion(d, layer):
    real, stored, shape = d.choice(["Float32", "Float32", "Float16"]), d.choice(QUANTISED), d.shape()
    usual = {
        "Quantize": (d.choice([real, real, d.choice(QUANTISED)]), stored),
        "Dequantize": (stored, real),
        "ConvertFp16ToFp32": ("Float16", "Float32"),
        "ConvertFp32ToFp16": ("Float32", "Float16"),
    }.get(layer)
    source, target = usual if usual and d.maybe(0.8) else (d.dtype(), d.dtype())
    return {"input": d.tensor(shape, source), "output": d.tensor(shape, target)}, {}
