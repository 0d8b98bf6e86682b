"""This backend's rule books. Each family module adds to them."""

from ..conditions import DataTypes
from ..rules import Family, RuleBook

dtype_in = DataTypes(Family("neon.tensor", "NeonLayerSupport.cpp")).dtype_in

checks = RuleBook()
"""The support check. Every layer type has an entry."""
loads = RuleBook()
"""Failures of this backend's own workloads, after Arm NN's core has passed the layer."""
warnings = RuleBook()
"""Accepted layers whose values this backend gets wrong."""
