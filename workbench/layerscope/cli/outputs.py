"""The files that commands write."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.writing import check_writable, write_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

IMAGES = (".png", ".svg", ".pdf")


def check_outputs(inputs: Iterable[str | None], *outputs: tuple[str | None, Kind]) -> None:
    """Refuses now what would otherwise be refused only after the work. None stands for a file that was not given."""
    sources, taken = [source for source in inputs if source], set[str]()
    for name, kind in outputs:
        if name is None:
            continue
        if kind is Kind.IMAGE and Path(name).suffix.casefold() not in IMAGES:
            raise LayerscopeError(f"--plot takes a {' or '.join(IMAGES)} file, not {brief(name)}.")
        file = check_writable(name, kind, inputs=sources)
        if os.path.realpath(file) in taken:
            raise LayerscopeError(f"{file} is already another output: choose another name to write to.")
        taken.add(os.path.realpath(file))


def save_figure(figure: "Figure", path: str) -> None:
    image = io.BytesIO()
    figure.savefig(image, format=Path(path).suffix[1:].casefold())
    write_file(path, image.getvalue(), Kind.IMAGE)
