"""The workbench that `layerscope lab` opens on."""

from layerscope_engine.support import DEFAULT_TARGET

from ..lab.start import Start
from ..render import markup
from .app import Workbench
from .base import html, reporting

_PURPOSE = "Which Arm NN backend takes each layer of your model, why not, what to change, and where the time goes."


class _LabWorkbench(Workbench):
    """It notes its file, shapes and target, so that it opens on them again after the kernel has restarted."""

    def __init__(self, start: Start) -> None:
        self._is_open = False
        super().__init__(None, None, DEFAULT_TARGET)
        notice = html()
        frame, *rest = self.children
        self.children = (frame, html("ls-purpose", markup.muted(_PURPOSE)), notice, *rest)
        with reporting(notice):
            self.target = start.target
            if start.model:
                self._state.open(start.model, start.shapes)
                self.show_model()
        self._notice, self._is_open = notice, True

    def _render(self) -> None:
        super()._render()
        state = self._state
        if self._is_open and self._drawn.changed("start", state.versions, state.target) and state.origin:
            path = None if state.origin.uploaded else state.origin.path
            self._notice.value = ""
            Start(str(path.absolute()) if path else None, state.versions[-1].shapes, state.target.name).write()


_OPEN: list[Workbench] = []


def lab_workbench() -> Workbench:
    """Returns this kernel's one workbench, which opens on what `layerscope lab` was given.

    A page that is loaded again thus finds it as it was left.
    """
    if not _OPEN or _OPEN[0].comm is None:
        _OPEN[:] = [_LabWorkbench(Start.read())]
    return _OPEN[0]
