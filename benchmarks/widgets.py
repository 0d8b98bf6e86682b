"""How fast the builder answers an edit in a real browser, and whether an hour of edits leaves anything behind."""

import gc
import itertools
import statistics
import tempfile
from pathlib import Path

import ipywidgets
from matplotlib.figure import Figure

import layerscope as ls
from benchmarks._measuring import show
from tests.browser.lab import browsing, serving
from tests.workbench.widgets.user import enter

EDITS_AN_HOUR, ROUNDS = 3600, 40

_BESIDE_A_BARE_WIDGET = """
import ipywidgets
builder, text, echo = ls.widgets.LayerBuilder(), ipywidgets.Text(description="Bare"), ipywidgets.HTML("-")
text.observe(lambda change: setattr(echo, "value", change.new), "value")
builder.children += (text, echo.add_class("echo"))
"""

_TIME_AN_EDIT = """(input, [value, watched]) => new Promise((resolve) => {
    const observer = new MutationObserver(() => {
        observer.disconnect();
        resolve(performance.now() - start);
    });
    observer.observe(document.querySelector(watched), { childList: true, subtree: true });
    const start = performance.now();
    input.value = value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
})"""


def round_trips() -> tuple[float, float]:
    """The median milliseconds from an input event to the changed page: for a bare widget, and for the verdicts."""
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as address, browsing(address) as lab:
        lab.show("builder", _BESIDE_A_BARE_WIDGET)
        times: dict[tuple[str, str], list[float]] = {("Bare", ".echo"): [], ("input shape", ".ls-verdicts"): []}
        for turn in range(ROUNDS):
            shape = f"1,28,28,{32 if turn % 2 else 33}"  # The verdicts change each time.
            for (label, watched), taken in times.items():
                taken.append(lab.field(label).evaluate(_TIME_AN_EDIT, [shape, watched]))
                lab.ask("None")  # The kernel is idle again.
    bare, edit = (statistics.median(taken[2:]) for taken in times.values())
    return bare, edit


def _alive() -> tuple[int, int]:
    gc.collect()
    kinds = [type(thing) for thing in gc.get_objects()]
    return sum(issubclass(kind, ipywidgets.Widget) for kind in kinds), sum(issubclass(kind, Figure) for kind in kinds)


def leaks() -> tuple[tuple[int, int], tuple[int, int]]:
    """The widgets and figures alive before and after an hour at one edit a second, with a plot each minute."""
    bench, log = ls.workbench(), ls.sample_path("fallback.log")
    models = itertools.cycle(map(ls.sample_path, ls.sample_names()))
    kinds = itertools.cycle(ls.LAYER_TYPES)

    def work(edits: int) -> tuple[int, int]:
        for edit in range(edits):
            if edit % 10 == 0:
                enter(bench, "Layer type", next(kinds))
            enter(bench, f"{next(iter(bench.builder.layer.tensors))} shape", f"1,{edit % 50 + 1},8,8")
            if edit % 120 == 0:
                bench.device_view.read(log)
            elif edit % 60 == 0:
                bench.model = next(models)
        bench.model = ls.sample_path("fallback")
        return _alive()

    counts = work(10 * len(ls.LAYER_TYPES)), work(EDITS_AN_HOUR)  # The first pass makes each type's fields.
    bench.close()
    return counts


def main() -> None:
    bare, edit = round_trips()
    show(f"An edit's verdicts ({edit:.0f} ms) / a bare widget's round trip ({bare:.0f} ms)", edit / bare, 3)
    (widgets, figures), (widgets_after, figures_after) = leaks()
    show(f"Widgets after {EDITS_AN_HOUR:,} edits ({widgets_after}) / before", widgets_after / widgets, 1)
    print(f"Figures alive: {figures} before, {figures_after} after (at most as many)")


if __name__ == "__main__":
    main()
