"""FlatBuffers, in which .tflite and .armnn files are stored. One description of a format drives both directions."""

from .buffers import Buffer
from .decoding import Damaged, Decoder, item, opened
from .encoding import encode, encode_in_pieces
from .schema import CODES, Field, Schema

__all__ = ["CODES", "Buffer", "Damaged", "Decoder", "Field", "Schema", "encode", "encode_in_pieces", "item", "opened"]
