"""The controls for the options that a plan is made for."""

from layerscope_engine.support import routes_of

from ..base import Quiet, box, flag, make, on_edit, show
from ..panes import BackendPicker, tabs
from ..state import State

_FLAGS = {
    "reduce_fp32_to_fp16": ("Reduce to Float16", "Optimize() turns Float32 layers into Float16."),
    "infer_shapes": ("Infer shapes", "The parser works out the shapes that the file leaves open."),
    "allow_expanded_dims": ("Expanded dims", "The parser accepts shapes that differ only in dimensions of 1."),
}
_OF_TFLITE = ("infer_shapes", "allow_expanded_dims")


class PlanSettings:
    def __init__(self, state: State) -> None:
        self._state, self._quiet = state, Quiet()
        self._backends = make(BackendPicker, label="Backends, in order of preference", ordered=True)
        self._route = tabs("Route", ["parser"], classes="ls-segments ls-titled")
        self._flags = {name: flag(label, tooltip=hint) for name, (label, hint) in _FLAGS.items()}
        for name, widget in {"backends": self._backends, "route": self._route, **self._flags}.items():
            on_edit(widget, self._quiet, lambda value, name=name: state.choose(**{name: value}))  # type: ignore[misc]
        self.widget = box("ls-toolbar", self._backends, self._route, box("ls-flags", *self._flags.values()))

    def render(self) -> None:
        model, options = self._state.model, self._state.options
        show(self.widget, model and not self._state.pending)
        if not model:
            return
        with self._quiet:
            self._backends.choose(options.backends)
            self._route.offer([route.name for route in routes_of(model)], options.route)
            for name, widget in self._flags.items():
                widget.value = getattr(options, name)
                show(widget, widget.value or name not in _OF_TFLITE or options.route in ("parser", "delegate"))
        show(self._route, len(self._route.options) > 1)
