"""The open model and its repository's layerscope.toml: taking the settings from it, and writing an entry for it."""

from pathlib import Path

from layerscope_engine.base.errors import LayerscopeError

from ...api.check_settings import settings_for
from ...api.settings_file import NAME, entry_text, nearest
from ...render import markup
from ..base import box, button, html, make, reporting, show
from ..state import State
from ..transfer import Code

_HOW = f"With this in {NAME}, “layerscope check” judges the file as it is planned here."
_CHANGED = "It judges the file, without the fixes made here: download the fixed copy, and list that."


class GatePanel:
    """`row` offers the settings of the file above the model, if there is one. `widget` shows the entry."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._found, self._notice, self._about = html("ls-caption"), html(), html()
        self.row = box("ls-row", button(f"Use {NAME}", self._take), self._found, self._notice)
        self._entry = make(Code, label="Copy entry")
        self.widget = box("ls-stack", self._about, self._entry)

    def _path(self) -> Path | None:
        """The file that is open or waits to be, unless it was uploaded or is a sample."""
        origin = self._state.pending.origin if self._state.pending else self._state.origin
        return origin.path if origin and not origin.remark else None

    def render(self) -> None:
        state, path = self._state, self._path()
        file = nearest(path.parent) if path else None
        show(self.row, file)
        self._found.value, self._notice.value = markup.muted(f"“layerscope check” reads {file} for this model."), ""
        if state.model and not state.pending:
            self._entry.text = entry_text(path or state.model.name, state.options, state.versions[-1].shapes)
            self._about.value = markup.notes([_HOW, _CHANGED if any(v.is_fix for v in state.versions) else ""])

    def _take(self) -> None:
        state, path = self._state, self._path()
        with reporting(self._notice):
            if path is None:
                raise LayerscopeError("Open a model's file first.")
            options = settings_for(path)
            shapes, model = options.pop("shapes"), state.model
            if state.pending or (model and any(model.tensors[name].shape != s for name, s in shapes.items())):
                state.resize(shapes)
            state.choose(**options)
