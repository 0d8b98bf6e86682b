"""Arm NN's two ways to read a .tflite file: its parser, and its delegate for LiteRT."""
