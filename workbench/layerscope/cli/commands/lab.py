"""`layerscope lab`: JupyterLab, on the user's own copy of the notebooks."""

import argparse
import contextlib
import importlib.util
import os
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from layerscope_engine.base.errors import LayerscopeError, printable
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.files import expanded
from layerscope_engine.base.writing import write_file
from layerscope_engine.formats import load
from layerscope_engine.formats.open_inputs import MissingShapes
from layerscope_engine.support import target_of

from ...api.samples import data_folder
from ...lab.start import VARIABLE, Start
from ..options import add_shapes, add_target, refuse_unheeded, shapes_of

HELP = "Open the workbench in JupyterLab."

START = "workbench.ipynb"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a model's file to open on")
    add_shapes(parser)
    add_target(parser)
    parser.add_argument(
        "--folder", type=Path, default=Path("~/layerscope"), help="where your notebooks live (default: %(default)s)"
    )
    parser.add_argument("--no-browser", action="store_true", help="print the address instead of opening it")
    parser.add_argument("--port", type=int, help="the port to try first")
    parser.add_argument("--allow-root", action="store_true", help="let Jupyter run as root, as in a container")
    parser.epilog = "Options after -- go to JupyterLab."
    parser.set_defaults(passed_on=[])


def copy_notebooks(folder: Path) -> None:
    """Copies the notebooks that the folder lacks. One that is there already is the user's, and stays."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in data_folder("notebooks").glob("*.ipynb"):
            if not os.path.lexists(folder / notebook.name):
                write_file(folder / notebook.name, notebook.read_bytes(), Kind.NOTEBOOK, named=False)
    except OSError as error:
        raise LayerscopeError(
            f"The notebooks cannot go in {folder}: {error.strerror}. Choose another --folder."
        ) from None


def _start(arguments: argparse.Namespace) -> Start:
    """What to open on. A file that cannot be read is refused here, before a browser opens."""
    shapes, target = shapes_of(arguments), target_of(arguments.target).name
    if arguments.model is None:
        refuse_unheeded(arguments, ["shapes"], "needs a model")
        return Start(target=target)
    with contextlib.suppress(MissingShapes):  # The workbench asks for them.
        load(arguments.model, shapes)
    return Start(str(expanded(arguments.model).absolute()), shapes, target)


def run(arguments: argparse.Namespace) -> int:
    if importlib.util.find_spec("jupyterlab") is None:
        raise LayerscopeError("JupyterLab is not installed: run `pip install jupyterlab ipywidgets anywidget`.")
    start, folder = _start(arguments), arguments.folder.expanduser().resolve()
    copy_notebooks(folder)
    options = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{START}"]
    options.append(f"--LabApp.extra_labextensions_path={files('layerscope.lab') / 'extensions'}")
    if arguments.no_browser:
        options.append("--no-browser")
    if arguments.allow_root:
        options.append("--allow-root")
    if arguments.port is not None:
        options.append(f"--port={arguments.port}")
    print(printable(f"Your notebooks are in {folder}."), file=sys.stderr)

    from jupyterlab.labapp import LabApp

    with tempfile.TemporaryDirectory(prefix="layerscope-") as scratch:
        os.environ[VARIABLE] = str(Path(scratch, "start.json"))
        try:
            start.write()
            LabApp.launch_instance([*options, *arguments.passed_on])
        finally:
            del os.environ[VARIABLE]
    return 0
