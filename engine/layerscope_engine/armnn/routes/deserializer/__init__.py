"""Arm NN's deserializer, which reads .armnn files."""
