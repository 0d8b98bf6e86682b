"""The workbench: every view under tabs, with one target and one open model."""

from collections.abc import Mapping

import traitlets

from layerscope_engine.layers import Convolution2d, Layer
from layerscope_engine.support import DEFAULT_TARGET, Target

from .builder.view import LayerBuilder
from .device import DeviceView
from .matrix import SupportMatrix
from .model.view import ModelView
from .opener import ViewOfModel
from .panes import pages
from .profiler import ProfileView

_BUILDER, _MODEL = "Layer builder", "Model"


class Workbench(ViewOfModel):
    """Its views are `builder`, `matrix`, `model_view`, `profile_view` and `device_view`."""

    def __init__(self, subject: object, shapes: Mapping[str, object] | None, target: Target | str) -> None:
        is_layer = isinstance(subject, Layer)
        super().__init__("ls-app", None if is_layer else subject, shapes, target)
        self.builder = LayerBuilder(subject if isinstance(subject, Layer) else Convolution2d.kind, target=target)
        self.matrix = SupportMatrix(self.model, target=target, open_layer=self.open_layer)
        self.model_view = ModelView(self._opener, target=target, open_layer=self.open_layer)
        self.profile_view = ProfileView(self._opener, target=target)
        self.device_view = DeviceView(self._opener, target=target)
        self._views = {
            _BUILDER: self.builder,
            "Support matrix": self.matrix,
            _MODEL: self.model_view,
            "Profile": self.profile_view,
            "Device": self.device_view,
        }
        for view in self._views.values():
            traitlets.link((self, "target"), (view, "target"))
        traitlets.dlink((self.profile_view, "profile"), (self.model_view, "profile"))
        traitlets.dlink((self.profile_view, "profile"), (self.device_view, "host"))
        traitlets.dlink((self.model_view, "plan"), (self.profile_view, "plan"))
        traitlets.dlink((self.model_view, "plan"), (self.device_view, "plan"))
        self._tabs, content = pages("Views", self._views)
        self._tabs.value = _BUILDER if is_layer or subject is None else _MODEL
        self._arrange("layerscope", self._tabs, content)

    def open_layer(self, layer: Layer) -> None:
        """Shows a layer in the builder."""
        self.builder.layer = layer
        self._tabs.value = _BUILDER

    def _follow(self) -> None:
        """Each view follows the target and the model by itself. Only the matrix has to be handed the model."""
        if self.matrix.layers is not self.model:
            self.matrix.layers = self.model

    def refresh(self) -> None:
        for view in self._views.values():
            view.refresh()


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
