"""What stops the deserializer at a layer of a file that makes sense."""

from collections.abc import Iterator

from layerscope_engine.formats.armnn import File, Record
from layerscope_engine.formats.armnn.descriptors import newer_choice
from layerscope_engine.formats.armnn.records import Connection
from layerscope_engine.formats.flatbuffer.schema import NEWER
from layerscope_engine.support import Finding
from layerscope_engine.tensors import TensorInfo

from . import rules

_WEIGHTED = ("Convolution2d", "DepthwiseConvolution2d", "FullyConnected")
_PLACES = {True: "in input slots", False: "within the layer"}
_LAYOUTS = {"Pooling2d": {"NCHW", "NHWC"}, "Normalization": {"NCHW", "NHWC"}, "Pooling3d": {"NCDHW", "NDHWC"}}


def first_output_at(file: File, connection: Connection) -> TensorInfo | None:
    """Returns the tensor that the deserializer takes for an input, or None where it aborts.

    It takes the source's index for its position, and looks at the first output there, whichever slot is connected.
    """
    position = file.layers[connection.source].index
    return next(iter(file.layers[position].outputs), None) if position < len(file.layers) else None


def refusals(file: File, record: Record) -> Iterator[Finding]:
    """Yields the reasons for which no layer is made of a record."""
    if record.kind.startswith(NEWER):
        yield rules.NEWER_LAYER(number=record.kind.removeprefix(NEWER))
        return
    kind, descriptor = record.kind, record.descriptor or {}
    if kind != "Activation" and (number := newer_choice(record)) is not None:
        yield rules.NEWER_OPERATION(number=number)
    if kind in _WEIGHTED and (len(record.inputs) > 1) != file.weights_are_inputs:
        yield rules.WEIGHTS_PLACE(wanted=_PLACES[file.weights_are_inputs], place=_PLACES[not file.weights_are_inputs])
    if kind == "Gather" and not descriptor:
        yield rules.NO_DESCRIPTOR()
    if kind in _LAYOUTS and descriptor["data_layout"] not in _LAYOUTS[kind]:
        yield rules.LAYOUT(kind=kind, allowed=_LAYOUTS[kind], layout=descriptor["data_layout"])
    if "cifg_enabled" in descriptor:
        yield from _lstm(record)
    yield from _inputs(file, record)


def _lstm(record: Record) -> Iterator[Finding]:
    descriptor = record.descriptor or {}
    if len(record.outputs) == 1:
        yield rules.LSTM_OUTPUTS()
    if record.kind == "Lstm" and not descriptor["cifg_enabled"] and "cell_to_input_weights" not in record.members:
        yield rules.LSTM_TENSOR("cell_to_input_weights", who="An Lstm with an input gate")
    if descriptor["projection_enabled"] and "projection_bias" not in record.members:
        yield rules.LSTM_TENSOR("projection_bias", who="An LSTM with a projection")


def _inputs(file: File, record: Record) -> Iterator[Finding]:
    stacked = record.descriptor["input_shape"] if record.kind == "Stack" and record.descriptor else None
    for number, connection in enumerate(record.inputs):
        seen = first_output_at(file, connection)
        if seen is None:
            yield rules.LAYER_ORDER(index=file.layers[connection.source].index)
            return
        if stacked is not None and seen.shape != stacked:
            yield rules.STACK_SHAPE(wanted=stacked, number=number, shape=seen.shape)
            return


def binding_failures(file: File) -> Iterator[tuple[Record, Finding]]:
    """Yields the Output layers whose tensor the deserializer fails to find."""
    positions = {record.index: record.position for record in file.layers}
    for record in (file.layers[position] for position in file.outputs):
        (connection,) = record.inputs
        if positions.get(connection.slot) not in range(len(file.layers[connection.source].outputs)):
            yield record, rules.OUTPUT_SLOT(slot=connection.slot)
