"""Boards, the plan's plot and layerscope.toml in the workbench."""

import pytest

import layerscope as ls
from layerscope.widgets import DeviceView, ModelView
from tests.helpers.onnx.graphs import Net
from tests.workbench.widgets.user import enter, find, markup_of, press, text_of, turn_to

FALLBACK = ls.sample_path("fallback")
BOX = "[boards.box]\nfp16 = true\n"


@pytest.fixture
def opened():
    views = []
    yield lambda kind, *args, **options: views.append(kind(*args, **options)) or views[-1]
    for view in views:
        view.close()


def test_a_board_and_its_build_are_chosen_in_the_header(opened):
    view = opened(ModelView, FALLBACK)
    assert find(view, "Build") is None and "likely takes 89% to 98% of the time" in text_of(view)
    enter(view, "Target", "raspberry-pi-5")
    assert view.plan.target.name == "raspberry-pi-5:debian" and "Cortex-A76, no Mali" in text_of(view)
    enter(view, "Build", "armv8.2")
    assert view.plan.target.fp16 and view.target == "raspberry-pi-5:armv8.2"
    enter(view, "Target", "rk3399")
    assert (find(view, "Build").options, view.target) == (("debian", "armv8.0"), "rk3399:debian")
    turn_to(view, "Work")
    assert 'alt="Plot of the plan"' in markup_of(view)


def test_a_log_without_float16_changes_the_build_and_keeps_the_board(opened, tmp_path):
    (log := tmp_path / "device.log").write_text(
        "Warning: WARNING: Layer of type Softmax is not supported on requested backend CpuAcc for input data type "
        "Float16 and output data type Float16 (reason: This CPU architecture does not support F16 data type, you need "
        "v8.2 or above), falling back to the next backend.\n"
    )
    assert opened(DeviceView, None, log, target="rk3588:armv8.2").target == "rk3588:armv8.0"


def test_the_settings_go_from_the_file_to_the_view_and_back(opened, tmp_path):
    net, file = Net(), tmp_path / "layerscope.toml"
    (folder := tmp_path / 'my "[models]"').mkdir()
    path = net.save(net.Abs(net.given(net.random(1, 4), ["n", 4], "x.1")), folder)
    file.write_text(f'target = "box:armv8.2"\nroute = "backends"\nshapes = {{ "x.1" = "3x4" }}\n{BOX}')
    view = opened(ModelView, path)
    press(view, "Use layerscope.toml")
    assert (view.target, view.plan.route, view.model.tensors["x.1"].shape) == ("box:armv8.2", "backends", (3, 4))
    enter(view, "Build", "debian")
    turn_to(view, "Check in CI")
    file.write_text(find(view, "Copy entry").text)
    assert ls.check(config=file, progress=False).headline.tolist() == [view.plan.headline]
    file.write_text("taget = 1")
    press(view, "Use layerscope.toml")
    assert "Did you mean 'target'?" in text_of(view)
