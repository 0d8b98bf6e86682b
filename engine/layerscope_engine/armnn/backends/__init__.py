"""The rules of CpuRef, CpuAcc and GpuAcc, and those that Arm NN's core applies to all three."""

from layerscope_engine.support import register_backend

from .neon import CpuAcc
from .opencl import GpuAcc
from .reference import CpuRef

for _backend in (CpuRef, CpuAcc, GpuAcc):
    register_backend(_backend)
