"""The planner against the real Optimize() and LoadNetwork(), on drawn graphs."""

import secrets

import pytest

from tests.oracle import recordings
from tests.oracle.graphs import graph
from tests.oracle.subjects import plans


@pytest.mark.parametrize("row", recordings.read(plans.RECORDING), ids=lambda row: row["seed"])
def test_plans_are_the_recorded_ones(row):
    assert not plans.differences(graph(row["seed"]), row["plans"])


@pytest.mark.oracle
def test_plans_of_fresh_graphs_are_the_real_ones():
    rows = plans.drawn(secrets.token_hex(4), 100)
    assert not [(row["seed"], note) for row in rows for note in plans.differences(graph(row["seed"]), row["plans"])]
