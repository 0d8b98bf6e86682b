"""Runs a layer or a model on this host."""

import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from layerscope_engine.formats import load
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.runtime import execution
from layerscope_engine.runtime.program import RunOptions
from layerscope_engine.support import DEFAULT_TARGET, Backend, Target, target_of


def subject_of(source: object, shapes: Mapping[str, object] | None = None) -> Layer | Model:
    """A layer stays a layer, as does a file or a dictionary that holds one. Anything else is loaded as a model."""
    model = load(source, shapes)
    is_layer = isinstance(source, Layer) or (isinstance(source, str | os.PathLike | Mapping) and not model.is_imported)
    return model.nodes[0].layer if is_layer else model


def run(
    subject: object,
    inputs: object = None,
    backend: Backend | str = "CpuRef",
    *,
    target: Target | str = DEFAULT_TARGET,
    seed: int = 0,
    fp16: bool = False,
    tf32: bool = False,
    device: str | None = None,
) -> list[NDArray[Any]]:
    """The outputs of a layer, a model or a model's file, as arrays in their stored types.

    `inputs` are arrays in stored types or paths of .npy files, in a list or by name. Without them, valid inputs are
    drawn from `seed`. A single layer that the backend refuses is not run; in a model it runs on the CpuRef engine.
    `fp16`, `tf32` and `device` (such as "cuda:1") apply to GpuAcc.
    """
    return execution.run(subject_of(subject), inputs, backend, RunOptions(fp16, tf32, device), target_of(target), seed)


def prepare(
    subject: object,
    backend: Backend | str = "CpuRef",
    *,
    constants: Mapping[str, object] | None = None,
    target: Target | str = DEFAULT_TARGET,
    fp16: bool = False,
    tf32: bool = False,
    device: str | None = None,
) -> execution.Prepared:
    """A callable for repeated runs: `prepared([x])`. The arguments are as for `run`.

    `constants` fixes some inputs by name, such as a single layer's weights, so that they are packed only once.
    """
    options = RunOptions(fp16, tf32, device)
    return execution.prepare(subject_of(subject), backend, options, target_of(target), constants)
