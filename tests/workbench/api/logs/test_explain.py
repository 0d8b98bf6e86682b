import io
import json
import textwrap

import pytest

import layerscope as ls
from layerscope.cli import main
from tests.oracle import recordings
from tests.oracle.subjects import explanations
from tests.oracle.subjects.sample_log import log_of

MODEL, LOG = ls.sample_path("fallback"), ls.sample_path("fallback.log")
WARNING = LOG.read_text().splitlines()[1] + "\n"


def test_the_real_reasons_are_recognised_and_name_a_rule_that_the_layer_breaks():
    counts, _ = explanations.tally(recordings.read(explanations.RECORDING))
    assert counts["refusals"] > 300
    assert counts["recognised"] >= 0.99 * counts["refusals"]
    assert counts["a_named_rule_is_broken"] >= 0.95 * counts["refusals"]


def test_repeats_are_one_group_with_a_rule_a_cause_and_a_fix():
    (row,) = ls.explain(WARNING * 94).table.itertuples()
    assert (row.layer, row.backend, row.count, row.rule) == ("Convolution2d", "CpuAcc", 94, "acl.convolution.grouped")
    assert "grouped" in row.cause and "Split" in row.fix


def test_the_model_names_the_layer_and_gives_its_values():
    (group,) = ls.explain(LOG, MODEL).groups
    assert (group.operators, group.names) == ([1], ("block/grouped",))
    assert "4 groups" in group.causes[0].must


def test_a_model_that_does_not_fit_the_log_is_said_to():
    assert "No layer of classifier_float" in str(ls.explain(LOG, ls.sample_path("classifier_float")))


@pytest.mark.parametrize(
    "pasted",
    [
        textwrap.fill(WARNING, 80, break_long_words=False).replace("\n", "\r\n"),
        f"\x1b[33m03-14 10:22:01.123  42  42 W ArmnnDriver: {WARNING}\x1b[0m",
        WARNING[: WARNING.index("), falling")],
        str(LOG),
    ],
    ids=["wrapped", "logcat", "cut off", "a path"],
)
def test_a_log_is_taken_as_people_paste_it(pasted):
    assert [group.rule for group in ls.explain(pasted).groups] == ["acl.convolution.grouped"]


def test_what_is_not_known_is_reported_as_unknown_and_stays_text():
    strange = WARNING[: WARNING.index("(reason:")] + "(reason: <img src=x> moon), falling back to the next backend.\n"
    explained = ls.explain(WARNING + strange + "Error: =the disk is on fire\n")
    assert explained.headline == "3 messages: 1 known cause, 2 unknown."
    assert [(group.rule, group.fix) for group in explained.unknown] == [(None, "")] * 2
    assert "<img" not in explained._repr_html_() and "'=the disk" in explained.to_csv()


def test_an_operator_that_the_parser_gives_by_number_is_named():
    (group,) = ls.explain("Error: Operator code 150 is out of range 0-142. subgraph:0 operator idx:3.").groups
    assert group.rule == "tflite.operator" and "GELU" in group.causes[0].must


def test_a_log_without_warnings_says_so():
    assert "no warning" in ls.explain("Info: ArmNN v33.0.0\n").headline


@pytest.mark.parametrize(
    ("log", "message"), [(" ", "Expected"), (3, "Expected"), ("run.log", "does not exist"), (MODEL, "not a log")]
)
def test_no_log_is_bad_input(log, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.explain(log)


def test_the_command_reads_a_pipe(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(WARNING.encode("utf-16"))))
    assert main(["explain", "--model", str(MODEL), "--format", "JSON"]) == 0
    saved = json.loads(capsys.readouterr().out)
    assert (saved["version"], saved["groups"][0]["names"]) == (1, ["block/grouped"])
    assert main(["explain"]) == 2


@pytest.mark.oracle
def test_the_parsers_real_error_names_its_operator():
    model = ls.sample_path("fallback_and_refusal")
    (group,) = ls.explain(log_of(model), model).groups
    assert group.rule == "tflite.operator" and group.operators
