"""What all plots share: a figure that pyplot does not own, and users' text kept as text."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from operator import attrgetter

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

from layerscope_engine.profiles.records import BackendRecord, LayerRecord, ProfileRecord

from ..tables.timings import caption, shortened

WIDTH = 9.0


class NotebookFigure(Figure):
    """Shows itself as a cell's value, which a plain Figure does only once pyplot has been used."""

    def draw(self, renderer: RendererBase) -> None:
        with warnings.catch_warnings():  # A letter that the font lacks is drawn as a box, with a warning for each.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def literal(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def new_figure(record: ProfileRecord, title: str, heights: Sequence[float]) -> tuple[Figure, list[Axes]]:
    """Panels of these heights in inches, one above the other, over a line that says whose times they show."""
    figure = NotebookFigure(figsize=(WIDTH, sum(heights) + 0.8), layout="constrained")
    panels = list(figure.subplots(len(heights), squeeze=False, height_ratios=heights).flat)
    figure.suptitle(literal(f"{title}: {shortened(record.name, 50)}{'' if record.complete else ' (incomplete)'}"))
    figure.supxlabel(literal(textwrap.fill(caption(record), 140)), fontsize=8, color="#555555")
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_axisbelow(True)
        panel.tick_params(which="both", labelsize=8)
    return figure, panels


def axis_along_model(results: Sequence[BackendRecord]) -> tuple[str, Callable[[LayerRecord], int | None]]:
    """The label of an axis that runs along a model, and a layer's place on it: its number in every table."""
    if any(layer.operator is not None for result in results for layer in result.layers):
        return "operator", attrgetter("operator")
    return "position", attrgetter("position")


def say(panel: Axes, text: str) -> None:
    """In place of data that the profile does not have."""
    panel.text(0.5, 0.5, text, ha="center", va="center", transform=panel.transAxes)
    panel.set_axis_off()
