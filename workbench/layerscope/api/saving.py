"""Turns a model of any format into a .tflite file."""

from dataclasses import replace
from pathlib import Path

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.file_kinds import TFLITE_SUFFIXES, Kind
from layerscope_engine.base.files import PathLike, expanded
from layerscope_engine.base.writing import check_writable
from layerscope_engine.formats.tflite import TfLiteSource, write_file
from layerscope_engine.graph import Model
from layerscope_engine.support import PlanOptions, routes_of
from layerscope_engine.transforms.conversion import converted

from .fixing import repair
from .planning import Plan, model_of, planned


def convert(model: object, *, channels_last: bool = False) -> Model:
    """Returns a model as a .tflite file would hold it, with no fix for Arm NN yet. One from such a file stays as it is.

    Args:
        model: A Model, a plan, or anything that `load` takes.
        channels_last: Whether its inputs and outputs of four dimensions turn from channels first to channels last.
    """
    loaded = model_of(model)
    if not isinstance(loaded.source, TfLiteSource):
        return converted(loaded, channels_last=channels_last)
    if channels_last:
        raise LayerscopeError(f"{loaded.name} is a TfLite model already, and keeps its layout.", "channels_last")
    return loaded


def planned_as_tflite(model: Model, options: PlanOptions, *, channels_last: bool = False) -> Plan:
    """Plans the converted model. A route that only its old format has gives way to the parser."""
    new = convert(model, channels_last=channels_last)
    return planned(new, options if new is model else tflite_options(new, options))


def tflite_options(new: Model, options: PlanOptions) -> PlanOptions:
    """Returns the options for a converted model, without a route that only its old format has."""
    return options if options.route in [route.name for route in routes_of(new)] else replace(options, route=None)


def check_destination(path: PathLike) -> None:
    """Refuses, before any work, a name that a .tflite cannot be written to."""
    if expanded(path).suffix.casefold() not in TFLITE_SUFFIXES:
        raise LayerscopeError(f"Expected a file name that ends in .tflite, not {brief(str(path))}.")
    check_writable(path, Kind.TFLITE)


def save_tflite(model: object, path: PathLike, *, channels_last: bool = False) -> Path:
    """Writes a model as a .tflite file, with its edits, fixes and input sizes, and returns the path.

    A model of another format is converted, and then gets the fixes that `repair` would apply.

    Args:
        model: A Model or anything that `load` takes; or a plan, whose options those fixes then follow.
        path: Where to write. It cannot be the file that the model came from.
        channels_last: As for `convert`.
    """
    check_destination(path)
    loaded = model_of(model)
    if channels_last or not isinstance(loaded.source, TfLiteSource):
        options = model.options if isinstance(model, Plan) else PlanOptions.of()
        loaded = repair(planned_as_tflite(loaded, options, channels_last=channels_last))[0].model
    assert isinstance(loaded.source, TfLiteSource)
    write_file(loaded.source.exported(loaded)[0], path, unchanged=not loaded.changes)
    return expanded(path)
