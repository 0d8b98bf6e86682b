"""The headless half of layerscope: it returns frozen records and draws nothing."""

__version__ = "0.1.0"

from layerscope_engine.armnn import backends, routes  # noqa: F401  They register themselves.
