"""This backend's rule books. Each family module adds to them."""

from ..conditions import Conditions
from ..rules import RULES, RuleBook

require = Conditions("reference", "RefLayerSupport.cpp")
for _never_tested in ("same-shape", "expected-shape", "too-many-dimensions", "same-quantisation"):
    del RULES[f"reference.tensor.{_never_tested}"]

checks = RuleBook()
"""The support check. Every layer type has an entry."""
loads = RuleBook()
"""Failures of this backend's own workloads, after Arm NN's core has passed the layer."""
warnings = RuleBook()
"""Accepted layers whose values this backend gets wrong."""
