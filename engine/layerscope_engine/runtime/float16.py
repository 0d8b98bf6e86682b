"""What Optimize()'s `reduce_fp32_to_fp16` does to a model's values, as a model that any engine can run."""

from collections.abc import Mapping, Set
from dataclasses import replace

import numpy as np

from layerscope_engine.armnn.optimiser.precision import CONVERSIONS
from layerscope_engine.graph import Model, ModelBuilder, Operation
from layerscope_engine.graph.derived import Derived
from layerscope_engine.graph.node import renamed
from layerscope_engine.support import PLUMBING, PlanRecord
from layerscope_engine.tensors import F16, F32
from layerscope_engine.transforms.precision.float16 import LARGEST

from .fallbacks import with_numbers
from .samples import Array


def _in_float16(values: Array) -> Array:
    """Arm NN converts constants in software, which saturates."""
    return np.clip(values, -LARGEST, LARGEST).astype(np.float16)


def with_rounding(model: Model, values: Mapping[str, bool], constants: Set[str]) -> Model:
    """Returns a model in which some Float32 values are rounded to what Float16 holds.

    Args:
        model: What to round.
        values: Inputs and computed values, each with whether it saturates where it overflows.
        constants: Those to round.
    """
    builder, rounded_inputs = ModelBuilder(), dict[str, str]()
    builder.tensors, builder.constants = dict(model.tensors), dict(model.constants)
    for name in constants:
        builder.constants[name] = Derived(_in_float16, (model.constants[name],), model.tensors[name])

    def rounded(source: str, name: str) -> str:
        operation = Operation("round_to_float16", {"saturates": values[name]})
        return builder.stand_in([source], [model.tensors[name]], [name], operation)[0]

    for name in model.inputs:
        if name in values:
            rounded_inputs[name] = rounded(name, name)
    for node in model.nodes:
        exact = {name: builder.value(f"{name}/exact", model.tensors[name]) for name in node.outputs if name in values}
        builder.nodes.append(renamed(node, rounded_inputs | exact))
        builder.begin(node.name, node.operator, node.operator_type)
        for name, source in exact.items():
            del builder.tensors[name]
            rounded(source, name)
    return replace(model, nodes=tuple(builder.nodes), tensors=builder.tensors, constants=builder.constants)


def reduced_as_planned(model: Model, planned: PlanRecord) -> Model:
    """Returns a model that rounds each value that the plan holds in Float16. Without the option, it is the model.

    The arithmetic inside a layer stays Float32, as CpuRef's does. Only on CpuRef does an overflow saturate.
    """
    if not planned.options.reduce_fp32_to_fp16:
        return model
    conversions = {kind.kind for kind in CONVERSIONS}
    in_software = {backend.name for backend in planned.options.backends if backend.is_reference}
    saturates: dict[int | None, bool] = {}
    hosted: set[int | None] = set()
    for made in planned.layers:
        if made.kind in PLUMBING | conversions:
            continue
        if made.backend and made.backend == planned.taken.host:
            hosted.update(made.operators)
        elif any(info.dtype is F16 for info in made.layer.sources[:1] + made.layer.results):
            saturates |= dict.fromkeys(made.operators, made.backend in in_software)
    if not saturates:  # Arm NN ignores the option where the first backend has no Float16.
        return model
    numbered, values, constants = with_numbers(model), dict[str, bool](), set[str]()
    for node in numbered.nodes:
        floats = [
            n for n in node.inputs + node.outputs if model.tensors[n].dtype is F32 and n not in model.foreign_types
        ]
        for name in floats:
            if name in model.constants and node.operator not in hosted:
                constants.add(name)
            elif name not in model.constants and node.operator in saturates:
                values.setdefault(name, saturates[node.operator])
    return with_rounding(model, values, constants)
