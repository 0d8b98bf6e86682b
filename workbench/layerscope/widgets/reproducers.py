"""The buttons that save a reproducer."""

from collections.abc import Callable
from typing import Any

from ..api.reproducing import Reproducer
from ..render import markup
from .base import box, html
from .transfer import download, written


def reproducer_row(subject: str, make: Callable[[], Reproducer], notice: Any) -> Any:
    """`subject` says which layer `make` takes, and `notice` shows why it cannot."""

    def saver(ending: str) -> Any:
        return download(f"Reproducer {ending}", lambda: written(f"reproducer{ending}", make().save), notice)

    about = html("ls-caption", markup.muted(f"{subject}, with no weights or names."))
    return box("ls-row", about, saver(".json"), saver(".tflite"))
