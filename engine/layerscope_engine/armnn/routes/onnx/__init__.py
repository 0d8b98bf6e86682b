"""Arm NN's ONNX parser."""
