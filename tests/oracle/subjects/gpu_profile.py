"""A profile of a sample model on GpuAcc, with the times of its OpenCL kernels. Needs setup-gpu."""

import gzip

from ..recordings import FOLDER
from .sample_log import ASSETS, log_of

RECORDING = FOLDER / "gpu_profile.log.gz"


def record(args):
    log = log_of(ASSETS / "models" / "fallback.tflite", "GpuAcc,CpuRef", iterations=4, details=True)
    RECORDING.write_bytes(gzip.compress(log.encode(), mtime=0))
