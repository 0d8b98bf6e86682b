import pytest

import layerscope as ls

VERSION_1 = """{"format": "layerscope.layer", "version": 1, "layer": "Softmax",
 "tensors": {"input": {"shape": [1, 10], "dtype": "QAsymmS8", "scale": 0.1, "offset": 3},
             "output": {"shape": [1, 10], "dtype": "QAsymmS8", "scale": 0.00390625, "offset": -128}},
 "descriptor": {"beta": 0.5, "axis": -1}}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens_as_windows_saves_it_too(tmp_path, encoding):
    path = tmp_path / "layer.json"
    path.write_text(VERSION_1, encoding=encoding, newline="\r\n")
    assert ls.load_layer(path) == ls.Softmax(ls.TensorInfo((1, 10), "QAsymmS8", 0.1, 3), beta=0.5)


def test_round_trip(tmp_path):
    layer = ls.QLstm.sample("QAsymmS8")
    ls.save_layer(layer, tmp_path / "a.json")
    assert ls.load_layer(tmp_path / "a.json") == layer
    assert [file.name for file in tmp_path.iterdir()] == ["a.json"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        (VERSION_1[:90], "not valid JSON.*line 2"),
        ("[" * 100_000, "nested too deeply"),
        (VERSION_1.replace('"version": 1', '"version": 9'), "Upgrade"),
        (VERSION_1.replace("layerscope.layer", "layerscope.profile"), "not a saved layer"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("\n<!DOCTYPE html><html>", "web page"),
    ],
    ids=range(7),
)
def test_bad_files_say_why(tmp_path, content, words):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(ls.LayerscopeError, match=words):
        ls.load_layer(tmp_path / "a.json")


def test_bad_paths_say_why(tmp_path):
    with pytest.raises(ls.LayerscopeError, match="is a folder"):
        ls.load(tmp_path)
    with pytest.raises(ls.LayerscopeError, match="does not exist"):
        ls.load(tmp_path / "gone.tflite")
    with pytest.raises(ls.LayerscopeError, match="cannot be written"):
        ls.save_layer(ls.Floor.sample(), tmp_path / "gone" / "a.json")
