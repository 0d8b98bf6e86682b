"""The oracle's command line, as far as it goes without the real Arm NN."""

import pytest

from .__main__ import NAMES, load, parse


@pytest.mark.parametrize("name", NAMES)
def test_a_subject_prints_its_purpose(name, capsys):
    assert hasattr(load(name), "compare") or hasattr(load(name), "record")
    with pytest.raises(SystemExit):
        parse(name, ["--help"])
    assert load(name).__doc__.split()[0] in capsys.readouterr().out


def test_a_comparison_draws_anew_and_a_recording_draws_the_same():
    assert parse("plans", []).seed != parse("plans", []).seed
    recording = parse("plans", ["--record"])
    assert (recording.seed, recording.count) == load("plans").RECORDED
    chosen = parse("plans", ["--record", "--seed", "7", "--count", "2"])
    assert (chosen.seed, chosen.count) == ("7", 2)
