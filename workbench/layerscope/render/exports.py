"""What came of writing a model for Arm NN, as text and as HTML."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from markupsafe import Markup

from layerscope_engine.base.errors import printable

from . import text
from .components import banner, problem_section, stack, verdict_banner
from .fixes import fixes_html, fixes_text
from .markup import notes
from .plans import comparison_text
from .style import OUTCOME_LOOKS
from .verification import verification_html, verification_text

if TYPE_CHECKING:
    from ..api.exporting import Export


def _remarks(made: "Export") -> Iterator[str]:
    if made.unverified:
        yield made.unverified
    if any(not fix.error.is_bounded for fix in made.left):
        yield "A fix whose effect on the values has no bound is applied only with --unbounded, or unbounded=True."
    yield f"Wrote {made.path}." if made.path else "No fix was applied, so no file was written."


def export_text(made: "Export") -> str:
    changes = [text.wrapped(change, "  - ", "    ") for change in made.before.changes]
    blocks = ["\n".join(["Changes before any fix:", *changes])] if changes else []
    if made.applied:
        blocks += [printable(made.before.headline), fixes_text(made.applied)]
        blocks.append(comparison_text(made.comparison))
    elif made.path:
        blocks.append("No fix was applied.")
    blocks.append(printable(made.plan.headline))
    if made.left or not made.plan.accelerated:
        blocks.append(fixes_text(made.left))
    if made.verification is not None:
        blocks.append(verification_text(made.verification))
    return "\n\n".join(filter(None, [*blocks, *map(printable, _remarks(made))]))


def export_html(made: "Export") -> Markup:
    return stack(
        verdict_banner(made.plan),
        "" if made.verification is None else verification_html(made.verification),
        problem_section("Problems", made.plan.problems),
        fixes_html(made.applied) if made.applied else "",
        fixes_html(made.left) if made.left else "",
        notes([*made.before.changes, *_remarks(made)]),
    )


def file_check_html(made: "Export") -> Markup:
    """Draws just the written file's verdict, problems and values, for the workbench."""
    fixed = [f"{fix.where}: {fix.description}" for fix in made.applied]
    return stack(
        banner(OUTCOME_LOOKS[made.plan.result], made.plan.headline),
        problem_section("Problems of the written file", made.plan.problems),
        "" if made.verification is None else verification_html(made.verification),
        notes([made.unverified, *fixed]),
    )
