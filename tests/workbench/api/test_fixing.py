import json
import shutil
import zipfile
from dataclasses import replace

import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.tflite import Buffer, read_file, to_bytes, write_file
from layerscope_engine.transforms.fixes.deviation import unbounded
from layerscope_engine.transforms.fixes.tflite import precision
from tests.helpers.fixes import graphs


@pytest.fixture
def original(tmp_path):
    """The sample with a fallback and a refusal, with metadata and attached labels."""
    path, file = tmp_path / "original.tflite", read_file(ls.sample_path("fallback_and_refusal"))
    write_file(replace(file, metadata=(("note", Buffer.of(b"kept" * 200)),), origin=None), path)
    with zipfile.ZipFile(path, "a") as attached:
        attached.writestr("labels.txt", "cat\ndog\n")
    return path


def operators(path):
    """Each operator with its tensors and their bytes, by the name of its output."""
    (graph,) = read_file(path).subgraphs

    def whole(index):
        tensor = graph.tensors[index]
        return replace(tensor, buffer=None), tensor.buffer and tensor.buffer.read()

    return {
        graph.tensors[o.outputs[0]].name: (replace(o, inputs=(), outputs=()), [*map(whole, o.inputs + o.outputs)])
        for o in graph.operators
    }


def test_the_samples_show_what_their_names_say():
    falling, refused = (ls.plan(ls.sample_path(name)) for name in ("fallback", "fallback_and_refusal"))
    assert falling.loads and falling.fallback_matters
    assert not refused.loads and refused.fallback.layers
    (fix,) = ls.fixes(falling)
    assert not ls.plan(ls.apply_fixes(falling, fix)).problems
    assert not ls.fixes(ls.sample_path("classifier_int8"))


def test_a_saved_file_keeps_all_that_no_fix_touched(original, tmp_path):
    before, found = original.read_bytes(), ls.fixes(original)
    saved = ls.save_tflite(ls.apply_fixes(original, found), tmp_path / "fixed.tflite")
    assert ls.plan(saved).accelerated and original.read_bytes() == before
    old, new = operators(original), operators(saved)
    touched = {number for fix in found for number in fix.operators}
    assert {number for number, name in enumerate(old) if new[name] != old[name]} == touched == {1, 3}
    file = read_file(saved)
    assert [(name, data.read()) for name, data in file.metadata] == [("note", b"kept" * 200)]
    assert file.description == read_file(original).description
    assert zipfile.ZipFile(saved).read("labels.txt") == b"cat\ndog\n"


def test_the_original_is_never_written_over(original, tmp_path):
    before, fixed = original.read_bytes(), ls.repair(original)[0]
    (tmp_path / "soft.tflite").symlink_to(original)
    (tmp_path / "hard.tflite").hardlink_to(original)
    for name in ("original.tflite", "soft.tflite", "hard.tflite"):
        with pytest.raises(ls.LayerscopeError, match="is an input"):
            ls.save_tflite(fixed, tmp_path / name)
    for path, cause in ((tmp_path / "notes.txt", "ends in"), (tmp_path / "no" / "x.tflite", "cannot be written")):
        with pytest.raises(ls.LayerscopeError, match=cause):
            ls.save_tflite(fixed, path)
    assert original.read_bytes() == before


def test_an_original_that_changed_is_not_mixed_in(original, tmp_path):
    fixed = ls.repair(loaded := ls.load(original))[0]
    shutil.copy(ls.sample_path("classifier_float"), original)
    with pytest.raises(ls.LayerscopeError, match="has changed"):
        ls.save_tflite(fixed, tmp_path / "fixed.tflite")
    with pytest.raises(ls.LayerscopeError, match="has changed"):
        ls.fixes(loaded)
    assert not (tmp_path / "fixed.tflite").exists()


def test_fixes_apply_one_at_a_time_and_at_another_size(original, tmp_path):
    model = ls.load(original, shapes={"image": (2, 32, 32, 3)})
    first, second = ls.fixes(model)
    half = ls.apply_fixes(model, first)
    with pytest.raises(ls.LayerscopeError, match="another model"):
        ls.apply_fixes(half, second)
    whole = ls.load(ls.save_tflite(ls.apply_fixes(half, ls.fixes(half)), tmp_path / "fixed.tflite"))
    assert len(ls.compare_plans(ls.plan(model), ls.plan(whole)).solved) == 3
    assert ls.run(whole)[0].shape == (2, 10)


@pytest.mark.parametrize("given", [3, "fix", [None], ls.fixes(ls.Softmax.sample("QSymmS16"))])
def test_only_a_models_fixes_can_be_applied(original, given):
    with pytest.raises(ls.LayerscopeError, match="Expected fixes"):
        ls.apply_fixes(original, given)


def test_a_plan_keeps_its_settings(original):
    after, applied = ls.repair(ls.plan(original, "GpuAcc", target="armv8.0"))
    assert (after.backends, after.target.name, len(applied)) == (("GpuAcc",), "armv8.0", 2)


def test_names_stay_text(original):
    found = ls.fixes(replace(ls.load(original), name="<b>\x1b"))
    assert "&lt;b&gt;" in found._repr_html_() and "\x1b" not in repr(found) and "At export" in repr(found)


def test_the_command_lists_and_writes(original, tmp_path, capsys):
    assert main(["fix", str(original)]) == 1
    assert "GELU (operator 3)" in capsys.readouterr().out
    assert main(["fix", str(original), "-o", str(tmp_path / "new.tflite"), "--format", "JSON"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["version"], len(report["applied"]), report["fixes"]) == (2, 2, [])
    assert ls.plan(report["written"]).accelerated
    assert main(["fix", str(original), "-o", str(original)]) == 2


def test_the_command_applies_an_unbounded_fix_only_when_asked(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(precision, "rounding", lambda *_: unbounded("It depends on the data."))
    source, output = tmp_path / "wide.tflite", tmp_path / "new.tflite"
    source.write_bytes(to_bytes(graphs.model(graphs.int16x8).source.file))
    assert main(["fix", str(source), "-o", str(output)]) == 1
    assert "--unbounded" in capsys.readouterr().out and not output.exists()
    assert main(["fix", str(source), "-o", str(output), "--unbounded"]) == 0


def test_the_command_takes_a_layer(tmp_path, capsys):
    ls.save_layer(ls.Softmax.sample("QSymmS16"), tmp_path / "layer.json")
    assert main(["fix", str(tmp_path / "layer.json")]) == 1
    assert "Compute it in Float32" in capsys.readouterr().out
