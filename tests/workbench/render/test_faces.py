"""Every face shows the plan that it was given, with its options."""

import pytest

import layerscope as ls
from layerscope.render.components import problem_card, verdict_banner
from layerscope.render.fixes import fix_card
from layerscope_engine.armnn import optimiser

LOG = ls.sample_path("fallback.log")


@pytest.fixture(scope="module")
def plain():
    return ls.plan(ls.sample_path("fallback"))


@pytest.fixture(scope="module")
def plan(plain):
    rule = plain.wrong_values[0].reasons[0].finding.id
    return ls.plan(plain.model, route="parser", infer_shapes=True, allow_expanded_dims=True, allow=rule)


def faces(result):
    return " ".join(repr(result).split()), result._repr_html_()


def test_every_face_states_the_options_that_are_set(plan):
    results = [plan, ls.fixes(plan), ls.explain(LOG, plan), ls.compare_with_device(plan, LOG)]
    stated = f"Route: parser. Options: infer_shapes, allow_expanded_dims. Allowed: {plan.options.allow[0]}."
    for face in [*(face for result in results for face in faces(result)), ls.html_report(plan)]:
        assert stated in face


def test_a_comparison_has_a_row_for_options_only_where_one_is_set(plain, plan):
    assert ("options", "none", "infer_shapes, allow_expanded_dims") in ls.compare_plans(plain, plan).rows
    assert "options" not in ls.compare_plans(plain, plain).table.index


def test_a_notebook_and_the_report_show_the_same_components(plain):
    found = ls.fixes(plain)
    notebook, report = plain._repr_html_() + found._repr_html_(), ls.html_report(plain)
    for component in (verdict_banner(plain), problem_card(plain.problems[0]).body, fix_card(found[0], 0).body):
        assert component in notebook and component in report
    assert report.count("<style>") == 1


def test_a_plan_is_not_made_again_for_options_that_it_has(plan, monkeypatch):
    monkeypatch.setattr(optimiser, "plan", lambda *_: pytest.fail("It planned again."))
    assert ls.explain(LOG, plan, target=plan.target.name).plan is plan
    assert ls.compare_with_device(plan, LOG, infer_shapes=True).plan is plan
