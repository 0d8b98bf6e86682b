import csv
import io
import itertools
import json
import shutil
import socket
from pathlib import Path

import pandas as pd
import pytest

import layerscope as ls
from layerscope.cli import main

CONV = ls.Convolution2d.sample()
LONG = {"channels": range(1, 51), "filters": range(1, 51), "backends": "CpuAcc"}


def test_each_row_has_the_verdict_of_the_layer_that_it_describes():
    table = ls.sweep(ls.Pooling2d.sample(), dtype=["Float32", "QAsymmS8"], pool_type=["Max", "L2"])
    assert len(table) == 12
    for row in table.itertuples():
        layer = ls.Pooling2d.sample(ls.DataType.parse(row.dtype)).replace(pool_type=row.pool_type)
        verdict = ls.support(layer, row.backend)
        assert (row.status, row.runs) == (verdict.status, verdict.runs)
        assert row.rule == next((reason.id for reason in verdict.reasons), "")
    assert not table.runs.all()
    assert set(table.host) == {socket.gethostname()}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("8..24:8", [8, 16, 24]), ("1..8*2", [1, 2, 4, 8]), (" 3, 5 ,3", [3, 5]), ("1..2; 9\r\n", [1, 2, 9]), (4, [4])],
)
def test_values_are_taken_as_typed(typed, meant):
    assert ls.sweep(CONV, {"Channels": typed}, backends="cpuacc")["Channels"].tolist() == meant


def test_shapes_keep_their_commas():
    table = ls.sweep(ls.Softmax.sample(), {"input.shape": "[1, 10], 2x20"}, backends="CpuRef")
    assert table["bytes"].tolist() == [80, 320]


def test_values_that_make_no_layer_are_rows_too():
    table = ls.sweep(ls.Splitter.sample(), channels=[7, 64], backends="CpuRef")
    assert table.status.tolist() == ["invalid", "native"]
    assert table.reason[0]


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"chanels": [1]}, "Did you mean 'channels'"),
        ({"dtype": ["Flaot32"]}, "dtype: .*Float32"),
        ({"channels": []}, "at least one"),
        ({"channels": "9..1"}, "does not rise"),
        ({"channels": [0]}, "channels: .*from 1"),
        ({"layout": "NHWC", "data_layout": "NCHW"}, "the same thing"),
        ({}, "Name what to vary"),
        ({"channels": range(1, 10**6 + 1), "batch": "1..1000000"}, "3,000,000,000,000 rows"),
        ({"channels": itertools.count(1)}, "the limit is 2,000,000"),
    ],
)
def test_bad_axes_are_refused(axes, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.sweep(CONV, axes)


def test_a_models_size_changes_its_work():
    table = ls.sweep(ls.sample_path("classifier_int8"), batch=[1, 3], backends="CpuAcc")
    assert table.status.tolist() == ["native", "native"]
    assert table.macs[1] == 3 * table.macs[0]
    assert table.shapes[1].startswith("3×")


def test_times_name_their_device_and_a_refused_layer_has_none():
    pool = ls.Pooling2d.sample(ls.DataType.QAsymmS8)
    table = ls.sweep(pool, pool_type=["Max", "L2"], backends="CpuAcc", times=True, budget=0.01)
    assert table.median_ms[0] > 0 and table.device[0]
    assert pd.isna(table.median_ms[1]) and table.note[1]
    assert "not of Arm NN" in ls.plot_sweep(table).get_supxlabel()


def test_an_interrupted_sweep_resumes_after_what_it_has_written(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    path, steps = tmp_path / "sweep.jsonl", []
    with pytest.warns(UserWarning, match="after 1,000 of 2,500"):
        part = ls.sweep(CONV, path=path, progress=interrupt, **LONG)
    assert len(part) == 1000 and not part.attrs["complete"]
    with path.open("a") as file:
        file.write('{"start": 1000, "ho')
    pd.testing.assert_frame_equal(ls.load_sweep(path), part)
    whole = ls.sweep(CONV, path=path, progress=lambda done, *_: steps.append(done), **LONG)
    assert steps == [2, 3]
    pd.testing.assert_frame_equal(whole, ls.sweep(CONV, **LONG))
    pd.testing.assert_frame_equal(whole, ls.load_sweep(path))


def test_a_file_that_holds_something_else_is_left_alone(tmp_path):
    path, notes = tmp_path / "sweep.jsonl", tmp_path / "notes.txt"
    ls.sweep(CONV, channels=[1], path=path)
    notes.write_text("mine")
    before = path.read_bytes()
    with pytest.raises(ls.LayerscopeError, match="another sweep"):
        ls.sweep(CONV, channels=[2], path=path)
    with pytest.raises(ls.LayerscopeError, match="holds a file of another kind"):
        ls.sweep(CONV, channels=[2], path=notes)
    assert (path.read_bytes(), notes.read_text()) == (before, "mine")


def test_a_version_1_file_opens_whole_and_a_newer_one_is_refused(tmp_path):
    saved = Path(__file__).with_name("sweep-v1.jsonl")
    table = ls.load_sweep(saved)
    assert table.attrs["complete"]
    assert table[["pool_type", "backend", "status"]].to_numpy().tolist() == [
        ["Max", "CpuAcc", "native"],
        ["L2", "CpuAcc", "unsupported"],
    ]
    newer = Path(shutil.copy(saved, tmp_path))
    newer.write_text(json.dumps(json.loads(saved.read_text().splitlines()[0]) | {"version": 99}))
    with pytest.raises(ls.LayerscopeError, match="Upgrade"):
        ls.load_sweep(newer)


def test_the_plot_has_a_map_for_each_backend_and_a_curve():
    table = ls.sweep(CONV, channels="1..64*2", dtype="Float32,QSymmS16")
    figure = ls.plot_sweep(table)
    figure.savefig(io.BytesIO())
    assert [panel.get_title("left") for panel in figure.axes] == ["CpuRef", "CpuAcc", "GpuAcc", "MACs"]
    with pytest.raises(ls.LayerscopeError, match="Unknown axis"):
        ls.plot_sweep(table, x="stride")


def test_the_command_prints_csv_and_writes_a_plot(tmp_path, capsys):
    plot = tmp_path / "sweep.png"
    assert main(["sweep", "softmax", "--vary", "dtype=Float32,Signed32", "--plot", str(plot)]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["runs"] for row in rows] == ["True"] * 3 + ["False"] * 3
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert main(["sweep", "Softmax"]) == 0
    assert "descriptor.beta" in capsys.readouterr().out.split()
    assert main(["sweep", "Softmax", "--vary", "dtype"]) == 2
