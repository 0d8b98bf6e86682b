"""The PyTorch front end: a module, through torch.export, as layers."""

from .source import TorchSource, read, read_with_examples

__all__ = ["TorchSource", "read", "read_with_examples"]
