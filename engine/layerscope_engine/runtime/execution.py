"""Compiles a layer or a model for a backend, and runs it."""

import functools
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

import torch
from torch import Tensor

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import InMemory, Model, Node
from layerscope_engine.layers import Layer, layer_type
from layerscope_engine.support import Backend, PlanOptions, Target, support
from layerscope_engine.tensors.values import read_integer

from .compiler.cpu import compile_cpu
from .compiler.cuda import compile_cuda, gpu_of
from .fallbacks import engine_plan, refusals
from .float16 import reduced_as_planned
from .inputs import by_name, read_input, read_inputs
from .kernels.registry import LAYER_KERNELS
from .kernels.storage import listed
from .memory import check_fits
from .plain import CPU, KERNEL_ERRORS, compile_plain, describe, failure, to_tensor
from .program import REFERENCE, Program, RunOptions, Step
from .samples import Array
from .torch_state import default_settings

_COMPILERS = {"cpu": compile_cpu, "cuda": compile_cuda}


@default_settings()
def compile_model(model: Model, backend: Backend, options: RunOptions, refused: Set[Node]) -> Program:
    """Compiles a model for a backend's engine.

    Args:
        model: What to compile.
        backend: Its `engine` picks the compiler, unless it brings kernels of its own.
        options: Those of the CUDA engine.
        refused: The nodes that run on the reference engine instead.
    """
    if backend.name == REFERENCE:
        return compile_plain(model)
    if backend.engine == "plain" or backend.kernels:
        return _compile_own(model, backend, refused)
    try:
        return _COMPILERS[backend.engine](model, backend.name, refused, options)
    except LayerscopeError:
        raise
    except KERNEL_ERRORS as error:
        raise failure(model.name, error) from error


def _compile_own(model: Model, backend: Backend, refused: Set[Node]) -> Program:
    """Compiles for a user's backend: its own kernels, and the plain ones where it has none."""
    kernels = {layer_type(kind): function for kind, function in backend.kernels.items()}

    def adopted(step: Step) -> Step:
        layer = step.nodes[0].layer
        if type(layer) in kernels:
            step = replace(step, function=functools.partial(kernels[type(layer)], layer), computed_in="own kernel")
        return step.adopted_by(backend.name)

    program = compile_plain(model)
    steps = tuple(step if step.nodes[0] in refused else adopted(step) for step in program.steps)
    return replace(program, backend=backend.name, steps=steps)


def runnable_model(subject: Layer | Model) -> Model:
    """Returns the subject as a model, once it is known to have fixed sizes and to fit in memory."""
    model = Model.of(subject) if isinstance(subject, Layer) else subject
    for name in model.inputs:
        if not model.tensors[name].is_static:
            advice = "Give it a size." if isinstance(subject, Layer) else f"Load it with shapes={{{name!r}: (...)}}."
            raise LayerscopeError(f"Its shape is not fixed ({model.tensors[name]}). {advice}", f"input {name!r}")
    check_fits(model, CPU)
    return model


def check_runnable(layer: Layer, backend: Backend | str, target: Target | str) -> None:
    """Raises unless the backend would run this single layer, rightly or not."""
    verdict = support(layer, backend, target)
    if not verdict.loads:
        reasons = "".join(f"\n  - {reason}" for reason in verdict.reasons)
        raise LayerscopeError(f"{verdict.backend} does not run this {layer.kind} ({verdict.status}):{reasons}")
    if type(layer) not in LAYER_KERNELS and type(layer) not in map(layer_type, verdict.judge.kernels):
        raise LayerscopeError(f"{layer.kind} computes nothing on its own, so there is nothing to run.")


def weights_of(layer: Layer) -> tuple[str, ...]:
    """Returns the sources that are constant, so that an engine may prepare them once."""
    sources = zip(layer.source_names, layer.sources, strict=True)
    fixed = tuple(
        name for name, info in sources if info.constant or layer.slots[name.partition("[")[0]].role == "member"
    )
    folds_away = len(fixed) == len(layer.sources)
    return fixed[1:] if folds_away else fixed


def with_constants(model: Model, values: Mapping[str, Array]) -> Model:
    """Returns the model with some of its inputs fixed."""
    constants = {name: InMemory(array) for name, array in values.items()}
    inputs = tuple(name for name in model.inputs if name not in values)
    return replace(model, inputs=inputs, constants={**model.constants, **constants})


def last_uses(program: Program) -> list[tuple[str, ...]]:
    """Returns, for each step, the values that nothing needs after it."""
    last = {name: index for index, step in enumerate(program.steps) for name in step.inputs + step.outputs}
    done: list[tuple[str, ...]] = [() for _ in program.steps]
    for name, index in last.items():
        if name not in program.outputs and name not in program.constants:
            done[index] += (name,)
    return done


def _memory(values: Tensor) -> int:
    return values.untyped_storage().data_ptr()


class Prepared:
    """A compiled model. Call it with its inputs, in a list or by name, for a list of its outputs."""

    def __init__(self, program: Program) -> None:
        lacking = [describe(step.nodes[0]) for step in program.steps if step.function is None]
        if lacking:
            more = f" and {len(lacking) - 5} more" if len(lacking) > 5 else ""
            raise LayerscopeError(
                f"{program.model.name} cannot be run: the engine has no kernel for {', '.join(lacking[:5])}{more}."
            )
        self.program = program
        self._constant_memory = set(map(_memory, program.constants.values()))
        steps = zip(program.steps, last_uses(program), strict=True)
        self._steps = [(step, step.function, done) for step, done in steps if step.function]

    def execute(self, inputs: list[Tensor]) -> list[Tensor]:
        """Runs the steps on tensors that are on the program's device. Each value is freed after its last use."""
        values = {**self.program.constants, **dict(zip(self.program.inputs, inputs, strict=True))}
        fetch = values.__getitem__
        with torch.inference_mode():
            for step, function, done in self._steps:
                try:
                    made = function(*map(fetch, step.inputs))
                except KERNEL_ERRORS as error:
                    raise failure(describe(step.nodes[0]) if step.nodes else step.outputs[0], error) from error
                if isinstance(made, Tensor):
                    values[step.outputs[0]] = made
                else:
                    values.update(zip(step.outputs, made, strict=True))
                for name in done:
                    del values[name]
        return [values[name] for name in self.program.outputs]

    def stepwise(self, inputs: list[Tensor]) -> Iterator[dict[str, Tensor]]:
        """Runs as `execute` does, and yields the values that each step computes."""
        values = {**self.program.constants, **dict(zip(self.program.inputs, inputs, strict=True))}
        for step, function, done in self._steps:
            try:
                with torch.inference_mode():
                    made = dict(zip(step.outputs, listed(function(*[values[x] for x in step.inputs])), strict=True))
            except KERNEL_ERRORS as error:
                raise failure(describe(step.nodes[0]) if step.nodes else step.outputs[0], error) from error
            yield made
            values.update(made)
            for name in done:
                del values[name]

    @default_settings()
    def __call__(self, inputs: object) -> list[Array]:
        arrays = read_inputs(self.program.model, inputs).values()
        given = [to_tensor(array).to(self.program.device) for array in arrays]
        taken, outputs = self._constant_memory | set(map(_memory, given)), []
        for result in self.execute(given):
            values = result.cpu().contiguous().numpy()
            outputs.append(values.copy() if _memory(result) in taken else values)  # It may be a mere view.
            taken.add(_memory(result))
        return outputs

    def __repr__(self) -> str:
        model = self.program.model
        return f"<{model.name} prepared for {self.program.backend}: call it with [{', '.join(model.inputs)}]>"


def checked_seed(seed: int) -> int:
    """Returns a user's seed as an integer, or raises."""
    try:
        return read_integer(seed)
    except LayerscopeError as error:
        raise error.within("seed") from None


def prepare(
    subject: Layer | Model, backend: Backend, options: RunOptions, plan_options: PlanOptions, constants: object = None
) -> Prepared:
    """Compiles a layer or a model for repeated runs.

    Args:
        subject: A single layer that the backend refuses is an error. A model's refused layers fall back.
        backend: Whose engine runs it.
        options: Those of the CUDA engine.
        plan_options: The target, the route and Arm NN's options, which decide what is refused.
        constants: Values for the inputs to fix, by name.
    """
    options.check_suits([backend])
    if isinstance(subject, Layer):
        check_runnable(subject, backend, plan_options.target)
    model = runnable_model(subject)
    fixed = {name: read_input(model, name, given).copy() for name, given in by_name(model.inputs, constants).items()}
    if fixed:
        model = with_constants(model, fixed)
    if backend.engine == "cuda" and not backend.kernels:
        gpu_of(options)  # Without one, there is no need to plan.
    refused: Set[Node] = frozenset()
    if not isinstance(subject, Layer) and (backend.name != REFERENCE or plan_options.reduce_fp32_to_fp16):
        planned = engine_plan(model, backend, plan_options)
        model = reduced_as_planned(model, planned)
        refused = refusals(model, planned).keys()
    return Prepared(compile_model(model, backend, options, refused))


def run(
    subject: Layer | Model, inputs: object, backend: Backend, options: RunOptions, plan_options: PlanOptions, seed: int
) -> list[Array]:
    """Runs a layer or a model once, and returns its outputs.

    Args:
        subject: As for `prepare`.
        inputs: Arrays or .npy paths, in a list or by name. None draws them at random.
        backend: Whose engine runs it.
        options: Those of the CUDA engine.
        plan_options: As for `prepare`.
        seed: For the random inputs.
    """
    if isinstance(subject, Layer):
        check_runnable(subject, backend, plan_options.target)
    arrays = read_inputs(runnable_model(subject), inputs, fill_seed=checked_seed(seed) if inputs is None else None)
    weights = {name: arrays.pop(name) for name in weights_of(subject)} if isinstance(subject, Layer) else None
    return prepare(subject, backend, options, plan_options, weights)(arrays)
