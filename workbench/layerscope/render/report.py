"""The shared report: one HTML page that has no script and loads nothing."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from layerscope_engine import __version__
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.layers import Layer
from layerscope_engine.support import PlanRecord

from ..tables import Grid
from .components import stack, stylesheet
from .fixes import fixes_html
from .layers import matrix_html
from .markup import image, join, tag
from .plans import plan_html
from .profiles import profile_html
from .style import STATUS_LOOKS

if TYPE_CHECKING:
    from ..api.fixing import Fixes
    from ..api.profiling import Profile

_PAGE = Markup("""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="layerscope {version}">
<title>{title} · layerscope</title>
<style>
{styles}
</style>
</head>
<body class="ls-output">
<h1>{title}</h1>
{sections}
<footer class="ls-muted">Made by layerscope {version}.</footer>
</body>
</html>
""")


def page(
    subject: PlanRecord | Layer | None, fixes: Sequence["Fixes[Any]"], grid: Grid | None, profiles: Sequence["Profile"]
) -> str:
    """Draws the page. It is named after `subject`, or else after the first profile."""
    sections = []
    if isinstance(subject, PlanRecord):
        title = f"{subject.name} (a changed copy)" if subject.changes else subject.name
        sections.append(tag("section", plan_html(subject), id="plan"))
    elif subject is not None:
        title = subject.kind
        sections.append(tag("section", tag("pre", subject), id="layer"))
    else:
        title = profiles[0].record.name
    if fixes:
        sections.append(tag("section", tag("h2", "What to change"), stack(*map(fixes_html, fixes)), id="fixes"))
    sections += map(_profile_section, profiles)
    if grid is not None:
        matrix = matrix_html(grid, opened=isinstance(subject, Layer))
        sections.append(tag("section", tag("h2", "Each layer on each backend"), matrix, id="layers"))
    tints = join(f"td.{status.value} {{ background: {look.tint}; }}\n" for status, look in STATUS_LOOKS.items())
    styles = stylesheet() + stylesheet("report.css") + tints
    return str(_PAGE.format(title=title, version=__version__, styles=styles, sections=Markup("\n").join(sections)))


def _profile_section(profile: "Profile") -> Markup:
    title = "Times on this host" if profile.record.measured_by == "layerscope" else "Times on a device"
    return tag("section.profile", tag("h2", title), stack(profile_html(profile), *_plots(profile)))


def _plots(profile: "Profile") -> Iterator[Markup]:
    """Draws each plot that the profile has the data for."""
    plots = {
        "Time by layer": profile.plot_layers,
        "Time by layer type": profile.plot_types,
        "Roofline": profile.plot_roofline,
        "Error along the model": profile.plot_errors,
    }
    for title, plot in plots.items():
        with contextlib.suppress(LayerscopeError):
            figure = plot()
            if any(panel.axison for panel in figure.axes):
                yield image(figure, title)
