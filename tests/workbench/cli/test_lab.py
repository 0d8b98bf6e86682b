import subprocess
import sys

import layerscope as ls
from layerscope.cli import main


def test_lab_copies_notebooks_but_never_over_edits_and_keeps_jupyters_defaults(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", started.append)
    assert main(["lab", "--folder", str(tmp_path), "--no-browser"]) == 0
    notebook = tmp_path / "workbench.ipynb"
    assert "ls.workbench()" in notebook.read_text()
    notebook.write_text("mine")
    assert main(["lab", "--folder", str(tmp_path)]) == 0
    assert notebook.read_text() == "mine"
    assert not [option for options in started for option in options if "token" in option or "ip=" in option]


def test_lab_runs_as_root_only_when_asked(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", started.append)
    for flags in ([], ["--allow-root"]):
        assert main(["lab", "--folder", str(tmp_path), *flags]) == 0
    assert ["--allow-root" in options for options in started] == [False, True]


def test_a_folder_that_cannot_be_made_is_bad_input(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["lab", "--folder", str(tmp_path / "file" / "inside")]) == 2
    assert "--folder" in capsys.readouterr().err


def test_a_query_loads_nothing_heavy():
    code = (
        "import sys, layerscope as ls; ls.support(ls.Softmax.sample(), 'CpuAcc'); ls.armnn;"
        "print(*{'torch', 'pandas', 'matplotlib', 'ipywidgets'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_every_public_name_resolves():
    assert all(getattr(ls, name) is not None for name in ls.__all__)
    assert callable(ls.profile) and callable(ls.plan)
