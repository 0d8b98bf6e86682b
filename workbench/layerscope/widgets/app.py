"""The workbench: every view under tabs, on one state."""

from collections.abc import Mapping

from layerscope_engine.layers import Convolution2d, Layer
from layerscope_engine.support import DEFAULT_TARGET, Target

from .base import show
from .builder.view import LayerBuilder
from .compare import CompareView
from .device import DeviceView
from .frame import View, ViewOfModel
from .matrix import SupportMatrix
from .model.view import ModelView
from .panes import pages
from .profiler import ProfileView

_BUILDER, _MODEL = "Layer builder", "Model"


class Workbench(ViewOfModel):
    """Its views are `builder`, `matrix`, `model_view`, `compare_view`, `profile_view` and `device_view`."""

    def __init__(self, subject: object, shapes: Mapping[str, object] | None, target: Target | str) -> None:
        is_layer = isinstance(subject, Layer)
        super().__init__("ls-app", None if is_layer else subject, shapes, target, None)
        state = self._state
        self.builder = LayerBuilder(subject if isinstance(subject, Layer) else Convolution2d.kind, state=state)
        self.matrix = SupportMatrix(open_layer=self.open_layer, state=state)
        self.model_view = ModelView(open_layer=self.open_layer, state=state)
        self.compare_view = CompareView(state=state)
        self.profile_view = ProfileView(state=state)
        self.device_view = DeviceView(state=state)
        self._views: dict[str, View] = {
            _BUILDER: self.builder,
            "Support matrix": self.matrix,
            _MODEL: self.model_view,
            "Compare": self.compare_view,
            "Profile": self.profile_view,
            "Device": self.device_view,
        }
        self._tabs, content = pages("Views", self._views, self._turned)
        self._tabs.value = _BUILDER if is_layer or subject is None else _MODEL
        self._turned()
        self._arrange("layerscope", content, in_header=(self._tabs,))

    def open_layer(self, layer: Layer) -> None:
        """Shows a layer in the builder."""
        self.builder.layer = layer
        self._tabs.value = _BUILDER

    def show_model(self) -> None:
        """Turns to the model view."""
        self._tabs.value = _MODEL

    def _turned(self) -> None:
        with self._state.changing():
            for name, view in self._views.items():
                view.in_sight = name == self._tabs.value

    def _render(self) -> None:
        show(self._opener.widget, isinstance(self._views[self._tabs.value], ViewOfModel))


def workbench(
    subject: object = None, *, shapes: Mapping[str, object] | None = None, target: Target | str = DEFAULT_TARGET
) -> Workbench:
    """Makes the workbench's widgets, for a notebook to show.

    Args:
        subject: What they open on: a layer, or anything that `load` takes.
        shapes: The shapes of a model's inputs, by name.
        target: The build of Arm NN, such as "armv8.0".
    """
    return Workbench(subject, shapes, target)
