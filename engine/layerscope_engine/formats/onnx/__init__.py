"""ONNX files, and what they mean, as layers."""

from .source import OnnxSource, read

__all__ = ["OnnxSource", "read"]
