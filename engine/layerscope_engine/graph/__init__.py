"""The Model, and the one toolkit to build, search and edit it."""

from .builder import ModelBuilder
from .model import InMemory, Model, Node, Operation, Source, Weights

__all__ = ["InMemory", "Model", "ModelBuilder", "Node", "Operation", "Source", "Weights"]
