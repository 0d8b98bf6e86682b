"""The PyTorch front end: a module, through torch.export, as layers."""

from .source import TorchSource, read

__all__ = ["TorchSource", "read"]
