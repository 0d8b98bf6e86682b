"""Files to Models and back. Nothing here knows of rules or backends."""

from .loading import load

__all__ = ["load"]
