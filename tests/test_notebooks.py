"""Runs the notebooks as a user gets them: copied out of the package, away from the checkout."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from layerscope.cli.commands.lab import copy_notebooks

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("source", NOTEBOOKS, ids=lambda file: file.stem)
def test_a_notebook_runs_and_shows_something(source, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    copy_notebooks(tmp_path)
    assert (tmp_path / source.name).read_bytes() == source.read_bytes(), "Run make install."
    notebook = nbformat.read(tmp_path / source.name, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(
        notebook, timeout=300, store_widget_state=False, resources={"metadata": {"path": tmp_path}}
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any(output.output_type in ("execute_result", "display_data") for output in outputs)
