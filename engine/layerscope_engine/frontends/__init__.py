"""A source format in, a Model out."""

from .loading import load
from .source import ROUTES, Gate, Network, Objection, RouteOptions, Source, network_of, source_of

__all__ = ["ROUTES", "Gate", "Network", "Objection", "RouteOptions", "Source", "load", "network_of", "source_of"]
