import json
import os
import threading

import pytest

import layerscope as ls
from layerscope.widgets import DeviceView
from layerscope.widgets.runner import Runner
from tests.oracle.subjects import execute_network
from tests.workbench.widgets.user import (
    HOSTILE,
    download,
    enter,
    find,
    live_widgets,
    markup_of,
    press,
    text_of,
    turn_to,
    upload,
)

LOG = ls.sample_path("fallback.log")


def accept(self, input, output, descriptor):
    return True


@pytest.fixture
def runner():
    """Runs the task that a test gives it, and lists what finished."""
    made = Runner("Run", lambda: (made.task, made.results.append))
    made.results = []
    yield made
    made.close()


def test_the_views_share_the_target_and_the_model_and_any_layer_opens_in_the_builder(opened):
    bench = opened(ls.workbench(ls.sample_path("fallback")))
    enter(bench, "Target", "armv8.0")
    assert bench.model_view.plan.target.name == bench.builder.target == bench.matrix.target == "armv8.0"
    assert bench.model is bench.profile_view.model is bench.matrix.layers is bench.model_view.plan.model
    find(bench, "The model's layers").selected = [2, 1]
    press(bench, "Open in builder")
    assert bench.builder.layer == bench.model_view.selected and find(bench, "Layer type")


def test_a_backend_of_the_users_shows_at_once(opened):
    bench = opened(ls.workbench(ls.sample_path("fallback")))
    ls.register_backend(type("Npu", (ls.armnn.ILayerSupport,), {"name": "Npu"}))
    try:
        assert "Npu" in bench.builder.verdicts and "Npu" in bench.model_view.table
        enter(bench, "Backends, in order of preference", ["Npu", "CpuRef"])
        ls.register_backend(type("Npu", (ls.armnn.ILayerSupport,), {"name": "Npu", "IsSoftmaxSupported": accept}))
        assert ls.plan(bench.model, "Npu, CpuRef").headline in text_of(bench)
        assert "Npu" in [share.backend for share in bench.model_view.plan.shares]
    finally:
        ls.unregister_backend("Npu")
    assert bench.model_view.plan.backends == ("CpuRef",)
    assert "Npu" not in bench.model_view.table


def test_a_profile_reaches_every_view_and_names_stay_text(opened, hostile):
    bench = opened(ls.workbench(hostile))
    turn_to(bench, "Profile")
    enter(bench, "Seconds each", "soon")
    assert bench.profile_view.run() is None and "Seconds each: Expected a number" in text_of(bench)
    enter(bench, "Seconds each", "0")
    enter(bench, "Backends", ["CpuAcc"])
    profile = bench.profile_view.run()
    assert set(HOSTILE) <= set(bench.profile_view.table["name"]) and profile.caption in text_of(bench)
    assert json.loads(download(bench, "Trace")[1])["traceEvents"]
    assert b"<img src=x" not in download(bench, "HTML report")[1]
    for page in (
        "By type",
        "Model",
        "Time on CpuAcc",
        "Plan",
        "Problems and fixes",
        "Before and after",
        "Compare",
        "Device",
    ):
        turn_to(bench, page)
        if table := find(bench, "The model's layers"):
            table.selected = [2, 0]
        assert "<img src=x" not in markup_of(bench)
    bench.model = ls.sample_path("fallback")
    assert bench.profile_view.profile is None


def test_the_device_view_says_which_file_its_command_needs(opened, tmp_path):
    (path := tmp_path / "net.bin").write_bytes(execute_network.armnn())
    view = opened(DeviceView(path))
    assert find(view, "Copy").text.startswith("ExecuteNetwork -m net.armnn ") and "as net.armnn" in text_of(view)
    view.model = ls.load(ls.Softmax.sample())
    assert ".fixed.tflite" in find(view, "Copy").text and "Download the .tflite first" in text_of(view)
    (path := tmp_path / "masked.tflite").write_bytes(execute_network.tflite("BOOL"))
    view.model = path
    assert "cannot fill the input" in text_of(view)


def test_a_devices_log_is_explained_and_set_beside_the_plan(opened):
    view = opened(DeviceView())
    enter(view, "Log", LOG.read_text())
    assert [group.rule for group in view.explanation.groups] == [group.rule for group in ls.explain(LOG).groups]
    assert view.profile.table.equals(ls.read_armnn_profile(LOG).table) and view.comparison is None
    view.model = ls.sample_path("fallback")
    assert "block/grouped" in text_of(view) and not view.comparison.moved
    assert find(view, "Copy").text == ls.execute_network_command("fallback.tflite")
    before = view.explanation
    upload(view, "Upload log", "empty.log", b"")
    assert view.explanation is before and "empty.log is empty" in text_of(view)
    enter(view, "Log", f"Warning: {HOSTILE[0]}")
    assert view.profile is view.comparison is None and "<img src=x" not in markup_of(view)


def test_cancelling_keeps_what_was_done(runner):
    def endless(progress, publish):
        publish("half")
        progress(1, 2, "Waiting")
        threading.Event().wait()

    begun = threading.Event()
    runner.task = endless
    runner._stage.observe(lambda change: "Waiting" in change.new and begun.set(), "value")
    press(runner.widget, "Run")
    assert begun.wait(300) and not find(runner.widget, "Run")
    press(runner.widget, "Cancel")
    assert runner.results == ["half"] and "Cancelled" in text_of(runner.widget) and find(runner.widget, "Run")


def test_a_process_that_dies_is_reported_and_replaced(runner):
    runner.task = lambda progress, publish: os._exit(9)
    runner.run()
    assert "ended with status" in text_of(runner.widget)
    runner.task = lambda progress, publish: os.getpid()
    runner.run()
    assert len(runner.results) == 1 and runner.results != [os.getpid()]


def test_use_adds_no_widgets_and_closing_leaves_none(hostile):
    ls.workbench().close()  # Opens the layout and the styles that all widgets share.
    before, bench = live_widgets(), ls.workbench()

    def use():
        for kind, model in (("Lstm", hostile), ("Pooling2d", ls.sample_path("fallback"))):
            bench.builder.layer, bench.model = kind, model
        return len(live_widgets())

    assert use() == use()
    bench.close()
    assert live_widgets() <= before
