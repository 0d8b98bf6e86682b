import pytest

import layerscope as ls
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.layers import LAYER_TYPES
from layerscope_engine.transforms.variation import variables, with_outputs_following

VALUES = {"batch": 4, "height": 24, "width": 24, "size": 24, "channels": 48, "filters": 96, "kernel": 5, "stride": 2}


def varied(layer, name, value):
    variable = variables(layer)[name]
    return with_outputs_following(variable.apply(layer, variable.read(value)))


@pytest.mark.parametrize("kind", LAYER_TYPES)
def test_a_general_variable_keeps_a_layer_sound(kind):
    layer = LAYER_TYPES[kind].sample()
    before = ls.support(layer, "CpuRef")
    for name in set(variables(layer).names) & set(VALUES):
        try:
            after = ls.support(varied(layer, name, VALUES[name]), "CpuRef")
        except LayerscopeError as error:
            pytest.fail(f"{name}: {error}")
        assert (after.status, len(after.warnings)) == (before.status, len(before.warnings)), (name, after)


@pytest.mark.parametrize("kind", LAYER_TYPES)
def test_a_data_type_gives_the_verdicts_of_a_typical_layer_of_that_type(kind):
    layer = LAYER_TYPES[kind].sample()
    for dtype in ("Float16", "QAsymmS8") if "dtype" in variables(layer).names else ():
        changed, typical = varied(layer, "dtype", dtype), LAYER_TYPES[kind].sample(ls.DataType.parse(dtype))
        assert [t.dtype for t in changed.tensors.values()] == [t.dtype for t in typical.tensors.values()]


def test_channels_reach_the_weights_and_filters_reach_the_biases_scales_and_output():
    conv = ls.Convolution2d.sample(ls.DataType.QAsymmS8)
    wide = varied(varied(conv, "channels", 5), "filters", 7)
    assert wide.input.shape[3] == wide.weights.shape[3] == 5
    assert wide.weights.shape[0] == wide.biases.shape[0] == wide.output.shape[3] == 7
    assert len(wide.weights.scales) in (0, 7)


def test_a_layout_moves_the_axes_and_keeps_the_work():
    conv = ls.Convolution2d.sample()
    moved = varied(conv, "Data Layout", "nchw")
    assert moved.input.shape[1] == conv.input.shape[3]
    assert moved.macs == conv.macs


def test_a_single_field_changes_nothing_else():
    conv = ls.Convolution2d.sample()
    changed = varied(conv, "weights.constant", "false")
    assert changed == conv.replace(weights=conv.weights.replace(constant=False))
