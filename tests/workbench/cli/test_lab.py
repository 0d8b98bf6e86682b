import subprocess
import sys

import layerscope as ls
from layerscope.cli import main


def test_lab_copies_notebooks_but_never_over_edits_and_keeps_jupyters_defaults(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", started.append)
    assert main(["lab", "--folder", str(tmp_path), "--no-browser"]) == 0
    notebook = tmp_path / "workbench.ipynb"
    assert "lab_workbench()" in notebook.read_text()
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


def test_lab_opens_on_the_model_and_a_new_kernel_on_the_last_one(tmp_path, monkeypatch):
    seen = []

    def serve(options):
        for _ in range(2):
            bench = ls.widgets.lab_workbench()
            assert ls.widgets.lab_workbench() is bench
            seen.append((bench.model.name, bench.model.tensors["image"].shape[0], bench.target, options[-1]))
            bench.model, bench.target = ls.sample_path("fallback_and_refusal"), "armv8.2"
            bench.close()

    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", serve)
    monkeypatch.chdir(ls.sample_path("fallback").parent)
    given = ["fallback.tflite", "--shape", "image=2,8,8,3", "--target", "armv8.0", "--folder", str(tmp_path)]
    assert main(["lab", *given, "--", "--debug"]) == 0
    assert seen == [
        ("fallback.tflite", 2, "armv8.0", "--debug"),
        ("fallback_and_refusal.tflite", 1, "armv8.2", "--debug"),
    ]


def test_a_model_that_cannot_be_read_is_refused_before_lab_starts(tmp_path, capsys):
    assert main(["lab", str(tmp_path / "missing.tflite"), "--folder", str(tmp_path / "notebooks")]) == 2
    assert "missing.tflite" in capsys.readouterr().err and not (tmp_path / "notebooks").exists()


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
