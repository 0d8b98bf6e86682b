"""Fixes that are passes over a .tflite file's records, since a Model has no loops, variables or signatures."""

from .passes import PASSES, FilePass, Passed, run_pass

__all__ = ["PASSES", "FilePass", "Passed", "run_pass"]
