"""The ONNX front end: what a file means, as layers, and what Arm NN's ONNX parser makes of it."""

from .source import OnnxSource, read

__all__ = ["OnnxSource", "read"]
