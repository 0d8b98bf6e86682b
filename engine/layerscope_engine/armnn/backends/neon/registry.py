"""This backend's rule registry. Each family module adds to them."""

from layerscope_engine.armnn import releases
from layerscope_engine.support.rules import Family, RuleBook

from ..conditions import DataTypes

dtype_in = DataTypes(Family("neon.tensor", "NeonLayerSupport.cpp"), releases.CONSTANT_TYPES).dtype_in

checks = RuleBook()
"""The support check. Every layer type has an entry."""
load_checks = RuleBook()
"""Failures of this backend's own workloads, after Arm NN's core has passed the layer."""
value_checks = RuleBook()
"""Accepted layers whose values this backend gets wrong."""
