"""The files that commands write."""

from pathlib import Path
from typing import TYPE_CHECKING

from layerscope_engine.errors import LayerscopeError, brief
from layerscope_engine.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

IMAGES = (".png", ".svg", ".pdf")


def check_outputs(source: str, *outputs: str | None, plot: str | None = None) -> None:
    """Refuses now what would otherwise fail, or destroy another file of the command's, only after the work."""
    if plot and Path(plot).suffix.casefold() not in IMAGES:
        raise LayerscopeError(f"--plot takes a {' or '.join(IMAGES)} file, not {brief(plot)}.")
    taken = {Path(source).expanduser().resolve()}
    for name in filter(None, (*outputs, plot)):
        file = Path(name).expanduser()
        if file.is_dir() or not file.parent.is_dir():
            raise LayerscopeError(
                f"{file} cannot be written: {'it is a' if file.is_dir() else 'there is no such'} folder."
            )
        if file.resolve() in taken:
            raise LayerscopeError(f"{file} is already the input or another output: choose another name to write to.")
        taken.add(file.resolve())


def save_figure(figure: "Figure", path: str) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch)
