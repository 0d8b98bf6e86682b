"""A check of a .tflite file says what its other way into Arm NN would do."""

import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.tflite import write_file
from tests.helpers.tflite.cases import CASES


@pytest.fixture
def saved(tmp_path):
    def saved(name):
        write_file(CASES[name](), path := tmp_path / "net.tflite")
        return str(path)

    return saved


@pytest.mark.parametrize(("name", "status", "words"), [("refuses/FLOOR", 1, "wholly"), ("reads/SQUARE", 0, "LiteRT")])
def test_the_line_is_there_only_without_a_route_and_leaves_the_status_alone(saved, capsys, name, status, words):
    assert main(["check", saved(name)]) == status
    assert 'The route "delegate" differs.' in capsys.readouterr().out
    assert words in ls.check(saved(name)).other_route[0]
    assert main(["check", saved(name), "--route", "parser"]) == status
    assert "delegate" not in capsys.readouterr().out


def test_nothing_is_said_where_the_verdicts_are_the_same(saved):
    assert not ls.check(saved("reads/RELU")).other_route[0]


def test_the_workbench_says_it_from_either_route(saved):
    view = ls.workbench(saved("reads/SQUARE")).model_view
    assert "delegate&#34; differs" in view._status.widget.value
    view._state.choose(route="delegate")
    assert "parser&#34; differs" in view._status.widget.value
