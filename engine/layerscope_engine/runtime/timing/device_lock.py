"""Lets one task at a time be timed on a device, across the threads and processes of a user on one host."""

import getpass
import tempfile
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock

from layerscope_engine.support import Backend


def device_lock(backend: Backend) -> BaseFileLock:
    """Returns the lock of the device that runs this backend. The system releases it if its holder dies."""
    device = "cpu"
    if backend.engine == "cuda" and torch.cuda.is_available():
        device = f"gpu-{torch.cuda.get_device_properties(torch.cuda.current_device()).uuid}"
    return FileLock(Path(tempfile.gettempdir(), f"layerscope-{getpass.getuser()}-{device}.lock"))
