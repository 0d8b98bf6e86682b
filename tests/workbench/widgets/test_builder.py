import json

import pytest

import layerscope as ls
from layerscope.widgets import LayerBuilder
from layerscope.widgets.builder.presets import presets
from tests.workbench.widgets.user import download, enter, find, press, text_of, turn_to, upload, visible


@pytest.fixture
def builder(opened):
    return opened(LayerBuilder())


def test_every_layer_type_opens_on_a_layer_that_runs_and_that_its_python_rebuilds(builder, capsys):
    nowhere = set()
    for kind in sorted(ls.LAYER_TYPES):
        enter(builder, "Layer type", kind)
        assert builder.layer.kind == kind and "ls-stale" not in builder._dom_classes
        turn_to(builder, "Code")
        exec(find(builder, "Copy as Python").text, names := {})
        assert names["layer"] == builder.layer
        assert capsys.readouterr().out == "".join(f"{verdict}\n" for verdict in builder.verdicts.values())
        if not any(builder.verdicts.values()):
            nowhere.add(kind)
    matrices = [ls.type_matrix(backend, values="runs") for backend in builder.verdicts]
    assert nowhere == {kind for kind in ls.LAYER_TYPES if not any(m.loc[kind].any() for m in matrices)}


@pytest.mark.parametrize("dtype", ["Float16", "QAsymmS8"])
def test_the_form_keeps_any_layer_as_it_is(builder, dtype):
    for layer in (kind.sample(dtype) for kind in ls.LAYER_TYPES.values()):
        builder.layer = layer
        assert builder.layer == layer


def test_every_preset_opens(builder):
    for name, layer in presets().items():
        enter(builder, "Preset", name)
        assert builder.layer == layer
        assert find(builder, "Preset").index == 0


@pytest.mark.parametrize("typed", ["1,56,56,32", "1x56x56x32", "[1, 56, 56, 32]", " (1, 56, 56, 32) ", "1×56×56×32"])
def test_the_output_follows_a_shape_however_it_is_typed(builder, typed):
    enter(builder, "input shape", typed)
    assert builder.layer.output.shape == (1, 56, 56, 64)


def test_an_output_that_is_overridden_stays_until_it_is_cleared(builder):
    enter(builder, "output shape", "1,5,5,64")
    enter(builder, "input shape", "1,9,9,32")
    assert builder.layer.output.shape == (1, 5, 5, 64)
    enter(builder, "output shape", "")
    assert builder.layer.output.shape == (1, 9, 9, 64)


def test_scales_appear_only_for_quantised_types_and_can_run_along_an_axis(builder):
    assert find(builder, "weights scale") is None
    enter(builder, "Data type", "QAsymmS8")
    enter(builder, "weights axis", "0")
    enter(builder, "weights scale", "0.5")
    assert builder.layer.weights.scales == (0.5,) * 64
    enter(builder, "weights axis", "no")
    assert (builder.layer.weights.scales, find(builder, "weights axis").label) == ((), "no")


def test_an_outputs_quantisation_follows_until_it_is_edited(builder):
    enter(builder, "Preset", "MobileNetV2: softmax, int8")
    assert find(builder, "output offset").placeholder == "-128"
    enter(builder, "output scale", "0.5")
    assert (builder.layer.output.scale, builder.layer.output.offset) == (0.5, -128)
    enter(builder, "output dtype", "auto")
    assert builder.layer == presets()["MobileNetV2: softmax, int8"]


def test_optional_tensors_lists_and_lstm_parameters_can_be_added_and_removed(builder):
    next(w for w in visible(builder) if w.tooltip == "Remove biases").click()
    assert builder.layer.biases is None and not builder.layer.descriptor.bias_enabled
    builder.layer = "Concat"
    count = len(builder.layer.inputs)
    enter(builder, "Add a tensor", "inputs")
    assert len(builder.layer.inputs) == count + 1
    for kind in ("Lstm", "QLstm", "UnidirectionalSequenceLstm"):
        builder.layer = kind
        while menu := find(builder, "Add a tensor"):
            enter(builder, "Add a tensor", menu.options[1][0])
        assert set(builder.layer.tensors) == set(builder.layer.slots)


def test_errors_show_beside_their_fields_and_the_other_entries_stay(builder):
    before = builder.layer
    for label, text in {"stride_y": "2", "input shape": "1,2,x,", "stride_x": "wide"}.items():
        enter(builder, label, text)
    beside = {w.children[0].description: text_of(w) for w in visible(builder) if "ls-field" in w._dom_classes}
    assert "'wide'" in beside["stride_x"] and not beside["stride_y"]
    assert "ls-invalid" in find(builder, "input shape")._dom_classes and "ls-stale" in builder._dom_classes
    press(builder, "Run and time")
    assert "Mend the marked entry" in text_of(builder)
    enter(builder, "input shape", "1,28,28,32")
    enter(builder, "stride_x", "2")
    assert builder.layer == before.replace(stride_x=2, stride_y=2, output=None)
    assert "Mend the marked entry" not in text_of(builder)


def test_verdicts_follow_the_edits_and_the_target(builder):
    enter(builder, "Data type", "Float16")
    assert builder.verdicts["CpuAcc"].status == "native"
    enter(builder, "Target", "armv8.0")
    assert builder.table.iloc[0]["CpuAcc"] == builder.verdicts["CpuAcc"].status == "via_fp32"
    assert ls.TARGETS["armv8.0"].devices in text_of(builder) and builder.verdicts["CpuAcc"].reasons[0].must in text_of(
        builder
    )


def test_edits_and_fixes_are_undone_and_redone_one_at_a_time(builder):
    layers = [builder.layer]
    enter(builder, "Data type", "BFloat16")
    layers.append(builder.layer)
    press(builder, "Find fixes for CpuAcc")
    press(builder, "Apply")
    assert builder.verdicts["CpuAcc"].runs
    layers.append(builder.layer)
    for typed in ("1,", "1,9", "1,9,9,32"):
        enter(builder, "input shape", typed)
    layers.append(builder.layer)
    enter(builder, "Layer type", "Softmax")
    for layer in reversed(layers):
        press(builder, "Undo")
        assert builder.layer == layer and find(builder, "Layer type").value == layer.kind
    assert find(builder, "Undo").disabled
    for layer in layers[1:]:
        press(builder, "Redo")
        assert builder.layer == layer
    assert find(builder, "input shape").value == "1,9,9,32"


def test_no_button_acts_on_an_older_layer_while_an_entry_is_wrong(builder):
    enter(builder, "stride_x", "wide")
    assert download(builder, "Save JSON") is None and "Mend the marked entry" in text_of(builder)
    turn_to(builder, "Code")
    assert find(builder, "Copy as Python") is None and download(builder, "Reproducer .json") is None
    turn_to(builder, "Sweep")
    builder._sweep.runner.run()
    assert builder.sweep is None


def test_groups_set_the_weights_channels_until_those_are_typed(builder):
    enter(builder, "groups", "4")
    assert builder.layer.groups == 4 and find(builder, "weights shape").value == "64×3×3×8"
    enter(builder, "input shape", "1,28,28,16")
    assert builder.layer.weights.shape == (64, 3, 3, 4)
    enter(builder, "groups", "3")
    assert "must divide both the 16 channels and the 64 filters" in text_of(builder)
    enter(builder, "weights shape", "64,3,3,8")
    assert (find(builder, "groups").value, find(builder, "groups").placeholder) == ("", "2")


def test_a_splitters_outputs_are_added_and_removed(builder):
    builder.layer = "Splitter"
    enter(builder, "Add a tensor", "outputs")
    assert [output.shape[3] for output in builder.layer.outputs] == [16, 8, 8] and all(builder.verdicts.values())
    for channels in ([24, 8], [32], [32]):
        next(w for w in visible(builder) if w.tooltip == "Remove outputs[0]").click()
        assert [output.shape[3] for output in builder.layer.outputs] == channels


def test_setting_all_types_keeps_a_scale_for_each_channel(builder):
    builder.layer = before = presets()["MobileNetV2: stem, int8"]
    enter(builder, "Data type", "QAsymmU8")
    assert builder.layer.input.dtype == "QAsymmU8" and builder.layer.weights == before.weights
    assert len(builder.layer.biases.scales) == 32


def test_a_layer_is_saved_and_loaded_and_a_bad_file_changes_nothing(builder):
    builder.layer = saved = ls.Softmax.sample("QAsymmU8")
    name, content = download(builder, "Save JSON")
    assert (name, json.loads(content)["version"]) == ("Softmax.json", 1)
    builder.layer = "Pad"
    upload(builder, "Load JSON", "cut.json", content[:40])
    assert builder.layer.kind == "Pad" and text_of(builder).count("cut.json is not valid JSON") == 1
    upload(builder, "Load JSON", name, content, piece=50)
    assert builder.layer == saved and "cut.json" not in text_of(builder)


def test_a_sweep_gives_a_table_and_a_plot_and_one_past_the_limit_is_refused(builder):
    turn_to(builder, "Sweep")
    enter(builder, "Vary: values", "8..32:8")
    enter(builder, "And: values", "Float32, Boolean")
    builder._sweep.runner.run()
    expected = ls.sweep(builder.layer, channels=[8, 16, 24, 32], dtype=["Float32", "Boolean"])
    assert builder.sweep.equals(expected)
    rows = find(builder, "The sweep's points")
    assert [row[-1] for row in rows.data["rows"]] == list(expected["reason"])
    rows.selected = [3, 0]
    assert expected["rule"][3] in text_of(builder)
    assert download(builder, "CSV")[1].decode() == ls.to_csv(expected)
    enter(builder, "Vary: values", "1..999999999")
    builder._sweep.runner.run()
    assert "the limit is" in text_of(builder) and builder.sweep.equals(expected)
    builder.target = "armv8.0"
    assert find(builder, "CSV") is None and "before a change" in text_of(builder)


def test_a_misspelt_type_suggests_the_near_name():
    with pytest.raises(ls.LayerscopeError, match="Softmax"):
        LayerBuilder("softmx")
