"""The choices that a plan is made for."""

from collections.abc import Callable

from layerscope_engine.graph import Model
from layerscope_engine.support import DEFAULT_BACKENDS, PlanOptions, routes_of

from ...render import markup
from ..base import Quiet, box, flag, html, make, show
from ..panes import BackendPicker, tabs

_FLAGS = {
    "reduce_fp32_to_fp16": ("Reduce to Float16", "Optimize() turns Float32 layers into Float16."),
    "infer_shapes": ("Infer shapes", "The parser works out the shapes that the file leaves open."),
    "allow_expanded_dims": ("Expanded dims", "The parser accepts shapes that differ only in dimensions of 1."),
}


class PlanSettings:
    def __init__(self, changed: Callable[[], None]) -> None:
        self._quiet, self._changed, self._allowed = Quiet(), changed, set[str]()
        self._model_name = ""

        def edited() -> None:
            if not self._quiet:
                changed()

        self.backends = make(BackendPicker, label="Backends, in order of preference", ordered=True)
        self.backends.choose(DEFAULT_BACKENDS)
        self.backends.observe(lambda _: edited(), "value")
        self.route = tabs("Route", ["parser"], edited)
        self._routes = box("ls-labelled", html("ls-label", markup.tag("span", "Route")), self.route)
        self.flags = {name: flag(label, edited, tooltip=hint) for name, (label, hint) in _FLAGS.items()}
        self.widget = box("ls-toolbar", self.backends, self._routes, box("ls-flags", *self.flags.values()))

    def suit(self, model: Model) -> None:
        """Offers the routes that this model has, and the backends that are registered. Another model allows nothing."""
        if model.name != self._model_name:
            self._model_name, self._allowed = model.name, set()
        with self._quiet:
            self.backends.follow_registry()
            self.route.offer([route.name for route in routes_of(model)])
        show(self._routes, len(self.route.options) > 1)
        for name in ("infer_shapes", "allow_expanded_dims"):
            show(self.flags[name], self.route.value == "parser")

    def allow(self, rule: str, allowed: bool) -> None:
        self._allowed = self._allowed | {rule} if allowed else self._allowed - {rule}
        self._changed()

    def options(self, target: str) -> PlanOptions:
        """Reads the controls."""
        flags = {name: control.value for name, control in self.flags.items()}
        backends = list(self.backends.value)
        return PlanOptions.of(backends, target=target, route=self.route.value, allow=self._allowed, **flags)
