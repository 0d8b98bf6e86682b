"""What the first release saved opens whole."""

import json
import shutil

import pytest

import layerscope as ls
from layerscope.cli import main
from tests.data import SAVED


def saved(name):
    return json.loads((SAVED / name).read_text())


def differences(old, new, key=""):
    """The keys under which something of `old` is missing from `new`, or has another value."""
    if isinstance(old, dict):
        return {found for name in old for found in differences(old[name], new.get(name, ...), name)}
    if isinstance(old, list) and len(old) == len(new):
        return {found for pair in zip(old, new, strict=True) for found in differences(*pair, key)}
    return set() if old == new else {key}


def outline(value):
    """Every path of keys in a document."""
    if isinstance(value, dict):
        return {(key, *rest) for key, held in value.items() for rest in outline(held) | {()}}
    return {path for item in value for path in outline(item)} if isinstance(value, list) else set()


@pytest.mark.parametrize("name", ["layer.v1.json", "layer-reproducer.v1.json"])
def test_a_layer(name):
    layer = ls.load_layer(SAVED / name).to_dict()
    assert layer == {key: saved(name)[key] for key in layer}


def test_an_nnapi_model():
    assert ls.nnapi.to_dict(ls.load(SAVED / "nnapi.v1.json")) == saved("nnapi.v1.json")


@pytest.mark.parametrize("name", ["profile.v1.json", "profile-device.v1.json"])
def test_a_profile(name, tmp_path):
    ls.load_profile(SAVED / name).save(tmp_path / name)
    assert json.loads((tmp_path / name).read_text()) == saved(name) | {"route": "", "flags": []}


@pytest.mark.parametrize("name", ["sweep.v1.jsonl", "sweep-model.v1.jsonl"])
def test_a_sweep(name):
    header, *stretches = map(json.loads, (SAVED / name).read_text().splitlines())
    table = ls.load_sweep(SAVED / name)[header["columns"]]
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    assert rows == [row for stretch in stretches for row in stretch["rows"]]


def test_a_resumed_sweep_is_judged_again_and_saved_in_the_new_version(tmp_path):
    file = shutil.copyfile(SAVED / "sweep-model.v1.jsonl", tmp_path / "old.jsonl")
    table = ls.sweep(ls.sample_path("fallback"), batch=[1, 2], backends="CpuAcc", path=file, progress=False)
    assert table.status.tolist() == ["wrong_values"] * 2 and set(table.host) == {"example"}
    assert ls.load_sweep(file).equals(table) and json.loads(file.read_text().splitlines()[0])["version"] == 2


@pytest.mark.parametrize("name", ["explanation.v1.json", "trace.v1.json"])
def test_a_result_whose_format_is_the_same(name):
    assert ls.load_result(SAVED / name) == saved(name)


@pytest.mark.parametrize("kind", ["plan", "check", "fixes"])
def test_a_result_is_migrated_to_what_is_written_today(kind, capsys):
    old, new = saved(f"{kind}.v1.json"), ls.load_result(SAVED / f"{kind}.v1.json")
    assert differences(old, new) <= {"version", "severity", "effect", "result", "accelerated"}
    model = ls.sample_path("fallback")
    main(["fix" if kind == "fixes" else "check", str(model), "--format", "json"])
    today = ls.plan(model).to_dict() if kind == "plan" else json.loads(capsys.readouterr().out)
    assert new["version"] == today["version"] == 2 and outline(new) >= outline(today)
    plan = {"plan": lambda: new, "check": lambda: new["files"][0]["plan"], "fixes": lambda: new["plan"]}[kind]()
    assert (plan["result"], plan["accelerated"]) == ("wrong values", False)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"format": "layerscope.plan", "version": 3}, "Upgrade"),
        ({"format": "layerscope.plan", "version": 1}, "damaged"),
        ([], "not a saved plan"),
    ],
)
def test_a_result_that_cannot_be_read_says_why(tmp_path, document, message):
    (tmp_path / "r.json").write_text(json.dumps(document))
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.load_result(tmp_path / "r.json")
