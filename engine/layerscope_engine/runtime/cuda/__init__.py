"""The GpuAcc engine: torch on CUDA."""
