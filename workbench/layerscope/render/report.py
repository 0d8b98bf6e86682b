"""Fills the HTML report's template."""

import base64
import contextlib
import io
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

import jinja2

from layerscope_engine import __version__
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.layers import Layer
from layerscope_engine.support import backend_names

from ..api.fixing import Fixes, fixes
from ..api.planning import Plan, plan
from ..api.profiling import Profile
from ..tables import layer_grid
from .style import STATUS_LOOKS

MAX_MATRIX_ROWS = 5000
_PLOTS = {
    "Time by layer": Profile.plot_layers,
    "Time by layer type": Profile.plot_types,
    "Roofline": Profile.plot_roofline,
    "Error along the model": Profile.plot_errors,
}


def page(subject: object, profiles: Sequence[Profile]) -> str:
    layer = subject if isinstance(subject, Layer) else None
    made = None if subject is None or layer else subject if isinstance(subject, Plan) else plan(subject)
    grid = layer_grid(made.model, None, made.options) if made else layer and layer_grid(layer)
    name = made.name if made else layer.kind if layer else profiles[0].record.name
    template = (files(__package__) / "report.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(template).render(
        title=f"{name} (a changed copy)" if made and made.changes else name,
        plan=made,
        layer=layer,
        fixes=[*_fixes(made or layer)],
        grid=grid,
        most_rows=MAX_MATRIX_ROWS,
        looks=STATUS_LOOKS,
        profiles=[(profile, [*_images(profile)]) for profile in profiles],
        version=__version__,
    )


def _fixes(subject: Plan | Layer | None) -> Iterator[Fixes[Any]]:
    if isinstance(subject, Layer):
        yield from filter(None, (fixes(subject, backend) for backend in backend_names()))
    elif subject and subject.problems:
        yield fixes(subject)


def _images(profile: Profile) -> Iterator[tuple[str, str]]:
    """Each plot that the profile has the data for, as a PNG in base64."""
    for title, plot in _PLOTS.items():
        with contextlib.suppress(LayerscopeError):
            figure, image = plot(profile), io.BytesIO()
            if any(panel.axison for panel in figure.axes):
                figure.savefig(image, format="png")
                yield title, base64.b64encode(image.getvalue()).decode()
