"""A float model with all that is known about its values."""

from collections import defaultdict

import numpy as np

from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.index import Index
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.support import PlanOptions

from .statistics import Range, Statistics
from .weights import Filters, real_constants


class Calibrated:
    """What every int8 version of a model is made from. The weights are read once, for their extremes.

    Args:
        model: A float model from a .tflite file, so that its nodes have operators.
        statistics: What calibration has seen.
        options: Where the model is to run.
    """

    def __init__(self, model: Model, statistics: Statistics, options: PlanOptions) -> None:
        self.model, self.statistics, self.options = model, statistics, options
        self.index = Index(model.nodes, model.outputs)
        self.constants = real_constants(model)
        self.operators: dict[int, list[Node]] = defaultdict(list)
        """The nodes of each operator, but for those that unpack a constant."""
        for node in model.nodes:
            if node.operator is not None and self.constants.keys().isdisjoint(node.outputs):
                self.operators[node.operator].append(node)
        self._filters: dict[tuple[str, ...], Filters] = {}
        self._constant_ranges: dict[str, Range] = {}

    def filters(self, node: Node) -> Filters | None:
        """Returns a weighted node's weights and biases, unless the model computes them."""
        names = node.inputs[1:]
        if not isinstance(node.layer, Weighted) or not all(name in self.constants for name in names):
            return None
        if names not in self._filters:
            self._filters[names] = Filters.of(node.layer, *(self.constants[name] for name in names))
        return self._filters[names]

    def extremes(self, name: str) -> Range | None:
        """Returns the lowest and highest that a value has been, or None if it was never computed."""
        if name not in self.constants:
            return self.statistics.extremes.get(name)
        if name not in self._constant_ranges:
            values = self.constants[name].read()
            self._constant_ranges[name] = Range(float(np.min(values, initial=0)), float(np.max(values, initial=0)))
        return self._constant_ranges[name]
