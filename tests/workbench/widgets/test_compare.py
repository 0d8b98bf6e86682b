"""The compare view, without a browser."""

import io

import numpy as np

import layerscope as ls
from tests.helpers.precision.nets import classifier, images, net
from tests.workbench.widgets.user import download, enter, find, press, text_of, turn_to, upload

DATA = images(4)


def test_one_button_adds_the_variants_which_follow_the_state(opened, tmp_path):
    bench = opened(ls.workbench(net(classifier)))
    turn_to(bench, "Compare")
    view = bench.compare_view
    assert view.table.index.tolist() == ["net"] and "peak memory" in text_of(view)
    press(view, "Add Float16 and int8")
    assert "ask for 'random'" in text_of(view)

    saved = io.BytesIO()
    np.save(saved, DATA)
    upload(view, "Upload samples", "mine.npy", saved.getvalue())
    enter(view, "Keep in float", "0, softmax")
    expected = ls.compare(ls.precision_variants(net(classifier), DATA, keep_float=[0, 5]), DATA)
    assert view.run().table.round(4).equals(expected.table.round(4)) and "operators 0 and 5) in float" in text_of(view)
    name, content = download(view, "Download int8 .tflite")
    (tmp_path / name).write_bytes(content)
    assert name == "net.int8.tflite" and ls.load(tmp_path / name).layers == expected.plans["int8"].model.layers

    bench.target = "armv8.0"
    assert len(view.table) == 1 and "for other options" in text_of(view) and not find(view, "Download int8 .tflite")
    bench.target = "armv8.2"
    assert len(view.table) == 3

    enter(view, "Samples", str(tmp_path / "lost.npy"))
    assert len(view.run().entries) == 3 and "lost.npy does not exist" in text_of(view)


def test_other_models_join_the_table(opened):
    view = opened(ls.widgets.CompareView(ls.sample_path("classifier_int8")))
    assert "quantised already" in text_of(view) and find(view, "Add Float16 and int8").disabled
    enter(view, "Another model", "lost.tflite")
    assert "does not exist" in text_of(view)
    enter(view, "Another model", str(ls.sample_path("fallback")))
    assert "fallback.tflite gives wrong values" in text_of(view)
    assert b"fallback.tflite,wrong values" in download(view, "Download CSV")[1]
    press(view, "Remove the added models")
    assert len(view.table) == 1
