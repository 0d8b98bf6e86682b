"""The headless half of layerscope: it returns frozen records and draws nothing."""

__version__ = "0.1.0"
