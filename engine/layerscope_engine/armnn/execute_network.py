"""The command line of ExecuteNetwork, Arm NN's tool that runs a model's file on a device."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, cast

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.files import PathLike
from layerscope_engine.graph import Model
from layerscope_engine.support import PlanOptions, route_of
from layerscope_engine.support.routes import BACKENDS_ALONE
from layerscope_engine.tensors import BF16, BOOL, F16, S64, Shape

from . import routes  # noqa: F401  It declares them.

if TYPE_CHECKING:
    from layerscope_engine.formats.onnx import OnnxSource

ITERATIONS, LOG = 10, "profile.log"
WHERE_FROM = "Debian does not ship ExecuteNetwork: Arm NN's source builds it, with -DBUILD_TESTS=1."

_MOST_THREADS = 64
"""CpuAcc ignores a larger number."""
_SUFFIXES = {"TfLite": ".tflite", "ONNX": ".onnx", ".armnn": ".armnn"}
"""By format. The suffix alone chooses the front end, and its letter case counts."""
_ROUTES = {".tflite": ("parser", "delegate"), ".onnx": ("parser",), ".armnn": ("deserializer", "parser")}
_UNFILLED = (F16, BF16, BOOL, S64)
"""It throws at an input of these types."""


def file_name(model: Model, options: PlanOptions) -> str | None:
    """Returns the name under which ExecuteNetwork reads the model's file, or None if it must be saved as a .tflite."""
    suffix = _SUFFIXES.get(model.source.format)
    if not suffix or model.changes or model.is_edited or route_of(model, options.route).name == BACKENDS_ALONE:
        return None
    return model.name if options.route == "delegate" else PurePosixPath(model.name).stem + suffix


def command(
    path: PathLike,
    options: PlanOptions,
    model: Model | None = None,
    *,
    shapes: Mapping[str, Shape] | None = None,
    iterations: int = ITERATIONS,
    threads: int | None = None,
    details: bool = True,
    log: PathLike = LOG,
) -> str:
    """Writes the command that profiles a file, for a POSIX shell. It raises where ExecuteNetwork would stop.

    Args:
        path: The file on the device.
        options: The backends, the route and Arm NN's options.
        model: What the file holds, if that is known.
        shapes: Without the model: the shape of each input of an .onnx file.
        iterations: How many times to run it.
        threads: How many threads CpuAcc uses.
        details: Whether the profile also describes each layer.
        log: The file that takes the output.
    """
    _check_numbers(iterations, threads)
    suffix = _checked_suffix(os.fspath(path), options.route)
    if options.infer_shapes and options.allow_expanded_dims:
        raise LayerscopeError("ExecuteNetwork cannot both infer shapes and allow expanded dimensions. Choose one.")
    if model and suffix == ".onnx":  # Its parser takes 64-bit integers as 32-bit, and refuses the other types itself.
        shapes = {name: model.tensors[name].shape for name in model.inputs} if _has_open_inputs(model) else None
    elif model:
        _check_inputs(model, is_converted=_SUFFIXES.get(model.source.format) != suffix)
    elif shapes and suffix != ".onnx":
        raise LayerscopeError("ExecuteNetwork takes shapes only for an .onnx file. Save the resized model first.")
    words = [*_shape_words(shapes or {}), "-c", ",".join(options.backend_names), "-I", str(iterations), "-e", "-N"]
    switches = {
        "--output-network-details": details,
        "-T delegate": options.route == "delegate",
        f"--number-of-threads {threads}": threads,
        "--fp16-turbo-mode": options.reduce_fp32_to_fp16,
        "--infer-output-shape": options.infer_shapes,
        "--allow-expanded-dims": options.allow_expanded_dims,
    }
    words += [word for switch, chosen in switches.items() if chosen for word in switch.split()]
    return f"ExecuteNetwork -m {_for_shell(path)} {shlex.join(words)} > {_for_shell(log)} 2>&1"


def _check_numbers(iterations: int, threads: int | None) -> None:
    if type(iterations) is not int or iterations < 1:
        raise LayerscopeError(f"Expected a whole number from 1, not {brief(iterations)}.", "iterations")
    if threads is not None and (type(threads) is not int or not 1 <= threads <= _MOST_THREADS):
        raise LayerscopeError(f"Expected a whole number from 1 to {_MOST_THREADS}, not {brief(threads)}.", "threads")


def _checked_suffix(path: str, route: str | None) -> str:
    """Returns the suffix of the format that the file is read as. The delegate takes a .tflite under any name."""
    suffix = PurePosixPath(path).suffix
    if suffix not in _ROUTES and route != "delegate":
        raise LayerscopeError(
            f"ExecuteNetwork reads only a file whose name ends in .tflite, .onnx or .armnn, not {brief(path)}."
        )
    suffix = suffix.lower() if suffix.lower() in _ROUTES else ".tflite"
    if route not in (None, *_ROUTES[suffix]):
        raise LayerscopeError(
            f"ExecuteNetwork has no {route} route for {brief(path)}. `layerscope fix -o` writes any model as a "
            ".tflite, for the parser or the delegate."
        )
    return suffix


def _has_open_inputs(model: Model) -> bool:
    from layerscope_engine.formats.onnx.document import declared_shape

    declared = cast("OnnxSource", model.source).document.inputs.values()
    return any(isinstance(size, str) or not size for kind in declared for size in declared_shape(kind) or ())


def _check_inputs(model: Model, *, is_converted: bool) -> None:
    """Converting a model to a .tflite makes its 64-bit inputs 32-bit."""
    for name in model.inputs:
        dtype = model.tensors[name].dtype
        if is_converted and dtype is S64:
            continue
        if dtype in _UNFILLED or name in model.foreign_types:
            raise LayerscopeError(
                f"ExecuteNetwork cannot fill the input {brief(name)}, which is {model.foreign_types.get(name, dtype)}. "
                "Export it as float32 or int32, or print the profile from your own program."
            )


def _shape_words(shapes: Mapping[str, Shape]) -> list[str]:
    """Every input must be named. A shape that the file fixes is ignored, so a scalar's can be any."""
    if not shapes:
        return []
    for name, shape in shapes.items():
        if "," in name or name != name.strip() or not name.isprintable():
            raise LayerscopeError(f"ExecuteNetwork cannot be given an input named {brief(name)}. Rename it at export.")
        if min(shape, default=1) < 1:
            raise LayerscopeError("ExecuteNetwork needs every size, from 1.", f"shapes[{name!r}]")
    sizes = [",".join(map(str, shape or (1,))) for shape in shapes.values()]
    return ["-i", ",".join(shapes), "-s", ":".join(sizes)]


def _for_shell(path: PathLike) -> str:
    """Quotes a path as one word. A leading `~/` stays outside the quotes, for the device's shell to expand."""
    text = os.fspath(path)
    if not text.isprintable():
        raise LayerscopeError(f"{brief(text)} holds a character that cannot be pasted into a shell. Rename the file.")
    if home := re.match(r"~[\w.-]*/", text):
        return home[0] + shlex.quote(text[home.end() :])
    return shlex.quote(f"./{text}" if text.startswith("-") else text)
