"""How a long call says how far it has come."""

from collections.abc import Callable

Progress = Callable[[int, int, str], None]
"""Takes the work done, the total and a label. It may raise KeyboardInterrupt to stop the work."""
