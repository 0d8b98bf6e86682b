"""A sweep of a model's precision."""

import numpy as np
import pandas as pd
import pytest

import layerscope as ls
from layerscope.cli import main
from tests.helpers.precision.nets import classifier, images, net

MODEL, DATA = net(classifier), images(2)


def test_each_row_is_the_variant_that_compare_shows(tmp_path):
    options = {"precision": "float32, FP16, int8", "backends": "CpuAcc", "path": tmp_path / "s.jsonl"}
    table = ls.sweep(MODEL, calibration=DATA, times=True, budget=0.01, **options)
    expected = ls.compare(ls.precision_variants(MODEL, DATA), DATA).table
    assert table.precision.tolist() == expected.index.tolist() and set(table.status) == {"native"}
    for column in ("peak_bytes", "difference"):
        assert table[column].tolist() == pytest.approx(expected[column].tolist())
    assert (table.median_ms > 0).all() and ls.load_sweep(options["path"]).equals(table)
    assert ls.plot_sweep(table, cost="difference")._repr_png_()
    with pytest.raises(ls.LayerscopeError, match="another sweep"):
        ls.sweep(MODEL, calibration=DATA / 2, times=True, budget=0.01, **options)


def test_it_varies_beside_a_size():
    table = ls.sweep(MODEL, size=[8, 16], precision=["float32", "int8"], calibration="random", backends="CpuAcc")
    assert table.shapes.tolist() == ["1×8×8×4"] * 2 + ["1×16×16×4"] * 2 and table.runs.all()
    table = ls.sweep(MODEL, size=[8, 16], precision="int8", calibration=DATA, backends="CpuAcc")
    assert table.status.tolist() == ["native", "invalid"] and "needs the shape 1×16×16×4" in table.reason[1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"precision": "int8"}, "needs `calibration`"),
        ({"precision": "int8", "calibration": iter(DATA)}, "many times"),
        ({"precision": "int8", "calibration": DATA * np.nan}, "NaN"),
        ({"precision": "int4"}, "Unknown precision"),
        ({"size": 8, "calibration": DATA}, "sweep of a model's precision"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused_at_the_start(given, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.sweep(MODEL, **given)


def test_the_command(tmp_path):
    file = ls.save_tflite(MODEL, tmp_path / "m.tflite")
    assert "precision" in ls.sweep_variables(file)
    words = ["--vary", "precision=float32,int8", "--calibration", "random", "--csv", str(tmp_path / "s.csv")]
    assert main(["sweep", str(file), "--backends", "GpuAcc", *words]) == 0
    assert pd.read_csv(tmp_path / "s.csv").status.tolist() == ["native", "native"]
