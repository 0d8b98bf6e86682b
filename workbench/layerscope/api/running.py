"""Runs a layer or a model on this host."""

import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from layerscope_engine.formats import load
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.runtime import execution
from layerscope_engine.runtime.program import REFERENCE, RunOptions
from layerscope_engine.support import Backend, PlanOptions, Target, backend_of

from .planning import Plan, options_for


def subject_of(source: object, shapes: Mapping[str, object] | None = None) -> Layer | Model:
    """Returns what to run: a plan's model, a layer (also from a file or a dictionary), or a loaded model."""
    model = load(source.model if isinstance(source, Plan) else source, shapes)
    is_layer = isinstance(source, Layer) or (isinstance(source, str | os.PathLike | Mapping) and not model.is_imported)
    return model.nodes[0].layer if is_layer else model


def options_of(source: object, **options: Any) -> PlanOptions:
    """As `options_for`, but a plan keeps its own backends, whatever is given or has been registered since."""
    own = {"backends": source.options.backends} if isinstance(source, Plan) else {}
    return options_for(source, **options | own)


def _backend_for(source: object, backend: Backend | str | None) -> Backend:
    if backend is not None:
        return backend_of(backend)
    present = source.options.present if isinstance(source, Plan) else ()
    return present[0] if present else backend_of(REFERENCE)


def run(
    subject: object,
    inputs: object = None,
    backend: Backend | str | None = None,
    *,
    target: Target | str | None = None,
    seed: int = 0,
    fp16: bool = False,
    tf32: bool = False,
    device: str | None = None,
) -> list[NDArray[Any]]:
    """Runs a layer or a model once, and returns its outputs as arrays in their stored types.

    A single layer that the backend refuses is not run. In a model, such a layer runs on the CpuRef engine.

    Args:
        subject: A layer, a plan, or anything that `load` takes. A plan's route and options decide what is refused.
        inputs: Arrays in stored types or paths of .npy files, in a list or by name (default: drawn from `seed`).
        backend: Whose engine runs it (default: a plan's first backend, and otherwise CpuRef).
        target: The build of Arm NN whose verdicts count (default: a plan's own, and otherwise "armv8.2").
        seed: For the random inputs.
        fp16: Computes Float32 layers in Float16 on GpuAcc.
        tf32: Allows TF32 on GpuAcc.
        device: The GPU for GpuAcc, such as "cuda:1".
    """
    chosen, options = _backend_for(subject, backend), RunOptions(fp16, tf32, device)
    return execution.run(subject_of(subject), inputs, chosen, options, options_of(subject, target=target), seed)


def prepare(
    subject: object,
    backend: Backend | str | None = None,
    *,
    constants: Mapping[str, object] | None = None,
    target: Target | str | None = None,
    fp16: bool = False,
    tf32: bool = False,
    device: str | None = None,
) -> execution.Prepared:
    """Compiles a layer or a model once, and returns a callable for repeated runs: `prepared([x])`.

    Args:
        subject: A layer, a plan, or anything that `load` takes. A plan's route and options decide what is refused.
        backend: Whose engine runs it (default: a plan's first backend, and otherwise CpuRef).
        constants: Fixes some inputs by name, such as a single layer's weights, so that they are packed only once.
        target: The build of Arm NN whose verdicts count (default: a plan's own, and otherwise "armv8.2").
        fp16: Computes Float32 layers in Float16 on GpuAcc.
        tf32: Allows TF32 on GpuAcc.
        device: The GPU for GpuAcc, such as "cuda:1".
    """
    chosen, options = _backend_for(subject, backend), RunOptions(fp16, tf32, device)
    return execution.prepare(subject_of(subject), chosen, options, options_of(subject, target=target), constants)
