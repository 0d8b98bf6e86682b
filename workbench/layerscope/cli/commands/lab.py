"""`layerscope lab`: JupyterLab, on the user's own copy of the notebooks."""

import argparse
import importlib.util
import os
import sys
from pathlib import Path

from layerscope_engine.base.errors import LayerscopeError, printable
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.writing import write_file

from ...api.samples import data_folder

HELP = "Open the workbench in JupyterLab."

START = "workbench.ipynb"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folder", type=Path, default=Path("~/layerscope"), help="where your notebooks live (default: %(default)s)"
    )
    parser.add_argument("--no-browser", action="store_true", help="print the address instead of opening it")
    parser.add_argument("--port", type=int, help="the port to try first")
    parser.add_argument("--allow-root", action="store_true", help="let Jupyter run as root, as in a container")
    parser.add_argument("jupyter", nargs="*", metavar="-- OPTION", help="further options for JupyterLab")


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


def run(arguments: argparse.Namespace) -> int:
    if importlib.util.find_spec("jupyterlab") is None:
        raise LayerscopeError("JupyterLab is not installed: run `pip install jupyterlab ipywidgets anywidget`.")
    folder = arguments.folder.expanduser().resolve()
    copy_notebooks(folder)
    options = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{START}"]
    if arguments.no_browser:
        options.append("--no-browser")
    if arguments.allow_root:
        options.append("--allow-root")
    if arguments.port is not None:
        options.append(f"--port={arguments.port}")
    where = printable(f"Your notebooks are in {folder}.")
    print(f"{where} In {START}, press Shift+Enter to open the workbench.", file=sys.stderr)

    from jupyterlab.labapp import LabApp

    LabApp.launch_instance([*options, *arguments.jupyter])
    return 0
