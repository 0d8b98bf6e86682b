"""What a file holds, told from its first bytes."""

import csv
import json
import re
import struct
from enum import Enum
from pathlib import Path
from typing import BinaryIO

_HEAD_BYTES, _TAIL_BYTES = 1 << 16, 1 << 18
REPRODUCER_DESCRIPTION = "A layerscope reproducer, with made-up weights."
"""In the `description` of a .tflite that is one."""
PAGE_MARK = '<meta name="generator" content="layerscope'


class Kind(Enum):
    """Each value names the kind in a message."""

    TFLITE = "a TfLite model"
    ONNX = "an ONNX model"
    ARMNN = "a serialised Arm NN network"
    OTHER_MODEL = "a model in a format that layerscope does not read"
    NNAPI = "an NNAPI model"
    LAYER = "a saved layer"
    LAYER_REPRODUCER = "a reproducer's layer"
    TFLITE_REPRODUCER = "a reproducer's .tflite"
    PROFILE = "a saved profile"
    SWEEP = "a sweep's file of results"
    TRACE = "a trace"
    RESULT = "a saved result"
    NOTEBOOK = "a notebook"
    JSON = "a JSON document"
    ARRAY = "a saved array"
    ARCHIVE = "an archive"
    LOG = "a log"
    REPORT = "a layerscope report"
    PAGE = "a web page"
    TABLE = "a table"
    IMAGE = "an image"
    UNKNOWN = "a file of another kind"


TFLITE_SUFFIXES = (".tflite", ".lite", ".tfl")
PICKLE_SUFFIXES = (".pt", ".pth", ".pt2", ".pkl", ".pickle", ".ckpt")
MODELS = frozenset({Kind.TFLITE, Kind.TFLITE_REPRODUCER, Kind.ONNX, Kind.ARMNN})
"""The binary models that layerscope reads."""

_BY_SUFFIX = {
    **dict.fromkeys(TFLITE_SUFFIXES, Kind.TFLITE),
    **dict.fromkeys([*PICKLE_SUFFIXES, ".h5", ".keras", ".pb", ".safetensors"], Kind.OTHER_MODEL),
    **dict.fromkeys([".npy", ".npz"], Kind.ARRAY),
    **dict.fromkeys([".html", ".htm"], Kind.PAGE),
    **dict.fromkeys([".png", ".svg", ".pdf"], Kind.IMAGE),
    ".onnx": Kind.ONNX, ".armnn": Kind.ARMNN, ".ipynb": Kind.NOTEBOOK, ".csv": Kind.TABLE, ".log": Kind.LOG,
}  # fmt: skip
_MAGIC = {b"\x93NUMPY": Kind.ARRAY, b"PK\x03\x04": Kind.ARCHIVE, b"\x89PNG": Kind.IMAGE, b"%PDF": Kind.IMAGE}
_ONNX = re.compile(rb"\x08[\x03-\x3f][\x12\x1a\x22\x28\x32\x3a\x42]")
"""A ModelProto starts with its IR version, and then one of its other fields."""
_SAVED = {"layer": Kind.LAYER, "nnapi": Kind.NNAPI, "profile": Kind.PROFILE, "sweep": Kind.SWEEP}
_BY_KEY = {
    "cells": Kind.NOTEBOOK, "nbformat": Kind.NOTEBOOK, "traceEvents": Kind.TRACE, "operands": Kind.NNAPI,
    "operations": Kind.NNAPI, "tensors": Kind.LAYER,
}  # fmt: skip


def kind_by_name(file: Path) -> Kind:
    return _BY_SUFFIX.get(file.suffix.casefold(), Kind.UNKNOWN)


def kind_of(file: Path) -> Kind:
    """By the content, or by the name where that tells nothing. It raises OSError for a file that cannot be read."""
    with file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
        if head[4:8] == b"TFL3":  # Our writer puts the description after the weights.
            stream.seek(max(file.stat().st_size - _TAIL_BYTES, 0))
            return Kind.TFLITE_REPRODUCER if REPRODUCER_DESCRIPTION.encode() in stream.read() else Kind.TFLITE
        if starts_as_armnn(stream):
            return Kind.ARMNN
    if _ONNX.match(head):
        return Kind.ONNX
    found = next((kind for magic, kind in _MAGIC.items() if head.startswith(magic)), None)
    found = found or _kind_of_text(head.decode(json.detect_encoding(head), errors="replace").lstrip())
    is_vague = found in (Kind.UNKNOWN, Kind.TABLE, Kind.ARCHIVE)
    return kind_by_name(file) if is_vague and kind_by_name(file) is not Kind.UNKNOWN else found


def starts_as_armnn(stream: BinaryIO) -> bool:
    """Says whether a file starts as Arm NN's serializer writes one. The format's mark, ARMN, is never written.

    The root table comes first. It holds the layers, the inputs, the outputs and, but in the oldest, feature versions.
    """

    def numbers(layout: str, at: int) -> tuple[int, ...]:
        stream.seek(max(at, 0))
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))

    try:
        (root,) = numbers("<I", 0)
        if root not in range(4, 36, 4):
            return False
        vtable_size, table_size, *offsets = numbers("<5H", root - numbers("<i", root)[0])
    except struct.error:
        return False
    return vtable_size in (10, 12) and table_size <= 32 and all(4 <= offset < table_size for offset in offsets)


def _kind_of_text(text: str) -> Kind:
    if saved := re.match(r'\{\s*"format"\s*:\s*"layerscope\.(\w+)"', text):
        is_reproducer = saved[1] == "layer" and '"verdicts"' in text
        return Kind.LAYER_REPRODUCER if is_reproducer else _SAVED.get(saved[1], Kind.RESULT)
    is_json = re.match(r'\{\s*"|\[\s*[{\["]', text)
    if key := is_json and re.search(rf'"({"|".join(_BY_KEY)})"\s*:', text):
        return _BY_KEY[key[1]]
    if re.search(r'"ArmNN"\s*:\s*\{|Info: ArmNN v', text):
        return Kind.LOG
    if is_json:
        return Kind.JSON
    if text.startswith("<"):
        is_image = "<svg" in text and "<html" not in text.casefold()
        return Kind.REPORT if PAGE_MARK in text else Kind.IMAGE if is_image else Kind.PAGE
    return Kind.TABLE if _has_table_heading(text) else Kind.UNKNOWN


def _has_table_heading(text: str) -> bool:
    """Whether it starts as our tables do: with names of columns, and a carriage return."""
    heading, end, _ = text.partition("\r\n")
    if not end or not heading.isprintable():
        return False
    names = next(csv.reader([heading]), [])
    return len(names) > 1 and not any(name.startswith(" ") for name in names)
