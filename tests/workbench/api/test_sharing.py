import csv
import dataclasses
import io
import itertools
import json
from html.parser import HTMLParser

import pandas as pd
import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.graph import Source

HOSTILE = ["<img src=x onerror=alert(1)>", "$x^$", "=1+1", "@SUM(A1)"]


@pytest.fixture(scope="module")
def model():
    model = ls.load(ls.sample_path("classifier_float"))
    nodes = (dataclasses.replace(node, name=name) for node, name in zip(model.nodes, itertools.cycle(HOSTILE)))
    return dataclasses.replace(model, nodes=tuple(nodes), name=HOSTILE[0], source=Source())


@pytest.fixture(scope="module")
def profile(model):
    return ls.profile(model, "CpuAcc", budget=0.02)


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_report_holds_its_plots_and_keeps_names_as_text(model, profile, tmp_path):
    ls.html_report(model, tmp_path / "report.html", profiles=profile)
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    sources = [found[name] for _, found in page.tags for name in ("src", "href") if name in found]
    assert sources and all(source.startswith("data:image/png") for source in sources)
    assert not any(tag == "script" or "onerror" in found for tag, found in page.tags)
    assert all(name in page.text for name in HOSTILE)
    assert profile.caption in page.text


def test_a_report_on_a_refused_layer_gives_its_reasons_and_its_fixes():
    layer = ls.Pooling2d.sample(ls.DataType.QAsymmS8).replace(pool_type="L2")
    text = Page(ls.html_report(layer)).text
    assert str(ls.support(layer, "CpuAcc").reasons[0]) in text
    assert ls.fixes(layer, "CpuAcc")[0].description in text


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(profile):
    names = {row["name"] for row in csv.DictReader(io.StringIO(ls.to_csv(profile)))}
    assert {"'=1+1", "'@SUM(A1)", "$x^$"} <= names
    frame = pd.DataFrame({"=head": [-1.5, None]}, index=pd.Index(["=a", "b"], name="layer"))
    assert ls.to_csv(frame).splitlines() == ["layer,'=head", "'=a,-1.5", "b,"]


def test_a_trace_has_each_layers_time_end_to_end(profile):
    events = json.loads(ls.chrome_trace(profile))["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    steady = [event for event in spans if event["tid"] == spans[0]["tid"]]
    assert [event["dur"] / 1e3 for event in steady] == pytest.approx(
        profile.table.median_ms.dropna().tolist(), abs=1e-5
    )
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(steady))


@pytest.mark.parametrize("share", [ls.to_csv, ls.chrome_trace, ls.html_report])
def test_the_wrong_kind_of_thing_is_refused(share):
    with pytest.raises(ls.LayerscopeError, match="Expected"):
        share(3)


def test_a_report_never_takes_a_models_place(profile, tmp_path):
    with pytest.raises(ls.LayerscopeError, match="name of a TfLite model"):
        ls.to_csv(profile, tmp_path / "model.tflite")


def test_the_report_command_writes_a_page_here(profile, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    profile.save("times.json")
    sample = str(ls.sample_path("fallback"))
    assert main(["report", sample, "--profile", "times.json", "--device", str(ls.sample_path("fallback.log"))]) == 0
    text = Page((tmp_path / "fallback.html").read_text(encoding="utf-8")).text
    assert ls.plan(sample).headline in text and ls.fixes(sample)[0].description in text
    assert "Times on this host" in text and "Times on a device" in text
    assert main(["report", sample, "--profile", "times.json", "-o", "times.json"]) == 2
    assert "is an input" in capsys.readouterr().err
