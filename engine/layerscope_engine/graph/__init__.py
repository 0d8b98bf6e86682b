"""The Model, and the one toolkit to build, search and edit it."""

from .builder import ModelBuilder
from .constants import InMemory, Weights
from .model import Model, Source
from .node import Node, Operation

__all__ = ["InMemory", "Model", "ModelBuilder", "Node", "Operation", "Source", "Weights"]
