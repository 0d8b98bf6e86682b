"""The command that profiles a model on a device, against what the real ExecuteNetwork did with it."""

import shlex

import pytest

import layerscope as ls
from layerscope.cli import main
from tests.oracle.subjects import execute_network as subject


@pytest.mark.parametrize("name", subject.CASES)
def test_a_printed_command_gives_a_profile_and_a_refused_one_fails(name, tmp_path):
    assert name in subject.recorded(), "run `python -m tests.oracle execute_network --record`"
    assert subject.difference(subject.recorded()[name], tmp_path) is None


@pytest.mark.parametrize("name", [name for name, case in subject.CASES.items() if case.error])
def test_its_own_errors_are_explained(name):
    groups = ls.explain(subject.recorded()[name]["log"]).groups
    assert groups and all(group.causes for group in groups)


def test_a_file_that_is_only_on_the_device_goes_by_its_name():
    words = shlex.split(ls.execute_network_command("/opt/m.onnx", shapes={"x": (3, 4), "n": ()}))
    assert words[1:7] == ["-m", "/opt/m.onnx", "-i", "x,n", "-s", "3,4:1"]


@pytest.mark.parametrize(
    ("path", "settings", "message"),
    [
        ("/opt/m.bin", {}, "ends in .tflite, .onnx or .armnn"),
        ("/opt/m.onnx", {"route": "delegate"}, "no delegate route"),
        ("/opt/m.tflite", {"shapes": {"x": (1, 4)}}, "only for an .onnx file"),
        ("/opt/m.onnx", {"shapes": {"x": (None, 4)}}, "needs every size"),
        ("/opt/m.tflite", {"threads": 65}, "from 1 to 64"),
    ],
)
def test_what_would_fail_or_be_ignored_is_refused(path, settings, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.execute_network_command(path, **settings)


def test_the_command_line_names_the_file_as_the_device_needs_it(tmp_path, capsys):
    (path := tmp_path / "net.bin").write_bytes(subject.onnx(subject.OPEN))
    assert main(["device", "--model", str(path), "--shape", "x=3,4"]) == 0
    printed = capsys.readouterr()
    assert printed.out.startswith("ExecuteNetwork -m net.onnx -i x,indices -s 3,4:2 -c ")
    assert "as net.onnx" in printed.err and "BUILD_TESTS" in printed.err


@pytest.mark.parametrize(
    ("make", "words"), [(subject.tflite, ["--shape", "x=2,8"]), (subject.onnx, ["--route", "backends"])]
)
def test_a_model_that_its_file_does_not_hold_must_be_written_first(make, words, tmp_path, capsys):
    (path := tmp_path / "net").write_bytes(make())
    assert main(["device", "--model", str(path), *words]) == 2
    assert "fix -o" in capsys.readouterr().err
