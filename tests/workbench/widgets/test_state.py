"""Nothing stale and nothing lost: every view renders one state."""

import html
import random
import threading
from dataclasses import replace

import numpy as np
import onnx
import pytest

import layerscope as ls
from layerscope.tables import frame_of, layer_grid
from layerscope.widgets import ModelView, ProfileView
from layerscope.widgets.panes import Cards
from layerscope.widgets.state import state as state_module
from layerscope_engine.formats.tflite import GraphBuilder, write_file
from layerscope_engine.profiles.records import ProfileRequest
from layerscope_engine.runtime.timing import profiler
from tests.workbench.widgets.user import download, enter, find, in_sight, press, text_of, turn_to, upload, visible

FALLBACK, REFUSED = ls.sample_path("fallback"), ls.sample_path("fallback_and_refusal")
NO_FLOAT16 = (
    "Warning: WARNING: Layer of type Convolution2d is not supported on requested backend CpuAcc for input data type "
    "Float16 and output data type Float16 (reason: This CPU architecture does not support F16 data type, you need v8.2 "
    "or above), falling back to the next backend."
)
ORDER = "Backends, in order of preference"


def export(path, operator="Relu", dims=("batch", 8)):
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node(operator, ["x"], ["y"])], "open", [x], [y])
    onnx.save(onnx.helper.make_model(graph), path)
    return path


def run_here(view, *, cancelled_in=None):
    """Does what "Run profile" does, in this process. Cancelling leaves what had last been published."""
    task, finished = view._prepare()
    published = []

    def progress(done, total, label):
        if cancelled_in and label.startswith(cancelled_in):
            raise KeyboardInterrupt

    record = task(progress, published.append)
    for result in published[-1:] if cancelled_in else [record]:
        finished(result)


@pytest.fixture(autouse=True)
def quick_runs(monkeypatch):
    monkeypatch.setattr(profiler, "measured_peaks", lambda *_: None)
    monkeypatch.setattr("layerscope.render.markup.plot", lambda *_: "")


@pytest.fixture
def bench(opened):
    made = opened(ls.workbench(REFUSED))
    made.profile_view._budget.value = "0"
    return made


def test_reload_keeps_the_shapes_and_never_shows_the_old_verdict(opened, tmp_path):
    file = export(tmp_path / "open.onnx")
    view = opened(ModelView(file, shapes={"x": "4,8"}))
    export(file, "Sigmoid")
    press(view, "Reload")
    assert view.model.tensors["x"].shape == (4, 8) and view.model.layers[0].descriptor.function == "Sigmoid"
    export(file, dims=("batch", 8, 2))
    press(view, "Reload")
    assert "has open dimensions" in text_of(view) and "Through" not in text_of(view) and not find(view, "HTML report")
    enter(view, "Shape", "1,8,2")
    assert view.plan.headline in text_of(view)
    file.write_bytes(b"")
    press(view, "Reload")
    assert "cannot be read now" in text_of(view) and "Through" not in text_of(view)
    press(view, "Back to the open model")
    assert view.plan.headline in text_of(view)


def test_a_kept_plan_outlasts_a_fix_and_not_another_model(bench):
    view = bench.model_view
    bench.target = "armv8.0"
    view.keep()
    kept, bench.target = view.plan, "armv8.2"
    turn_to(bench, "Problems and fixes")
    press(bench, "Apply")
    assert view.comparison.before is kept
    bench.model = FALLBACK
    assert view.comparison is None


def test_a_second_click_on_apply_applies_nothing(bench):
    turn_to(bench, "Problems and fixes")
    cards = next(w for w in visible(bench) if isinstance(w, Cards) and w.items and "Apply" in w.items[0]["actions"])
    click = {"card": cards.items[0]["key"], "action": "Apply"}
    for _ in range(3):
        cards._handle_custom_msg(click, [])
        visible(bench)
    assert len(bench._state.versions) == 2


def test_planning_leaves_the_widgets_working(bench, monkeypatch):
    judged, go = state_module._judged, threading.Event()
    visible(bench)
    monkeypatch.setattr(state_module, "_judged", lambda case: go.wait(60) and judged(case))
    bench.target = "armv8.0"
    bench.builder.layer = "Softmax"
    shown = " ".join(str(getattr(widget, "value", "")) for widget in in_sight(bench))
    go.set()
    assert "Planning fallback_and_refusal.tflite" in shown and "does not load" not in shown
    assert ls.plan(REFUSED, target="armv8.0").headline in text_of(bench)


def test_a_profile_comes_back_with_its_target_and_its_version(bench):
    view = bench.profile_view
    run_here(view)
    record = view.profile.record
    bench.target = "armv8.0"
    assert view.profile is None
    bench.target = "armv8.2"
    turn_to(bench, "Problems and fixes")
    press(bench, "Apply")
    assert view.profile is None
    press(bench, "Undo")
    enter(bench, ORDER, ["GpuAcc", "CpuRef"])
    assert view.profile.record == record


def test_reload_says_that_it_drops_the_times(opened, tmp_path):
    view = opened(ProfileView(export(tmp_path / "m.onnx"), shapes={"x": "4,8"}))
    view._budget.value = "0"
    run_here(view)
    press(view, "Reload")
    assert view.profile is None and "times of its earlier copy were dropped" in text_of(view)
    press(view, "Reload")
    assert "were dropped" not in text_of(view)


def test_cancelling_keeps_the_earlier_results(bench):
    view = bench.profile_view
    run_here(view)
    before = view.profile.record.backends
    run_here(view, cancelled_in="CpuAcc: repeating")
    after = view.profile.record.backends
    assert after[0] != before[0] and after[0].whole.runs and after[1:] == before[1:]


def test_the_repeats_so_far_are_published(monkeypatch):
    monkeypatch.setattr(profiler, "_PUBLISH_SECONDS", 0)
    published = []
    profiler.measure(ProfileRequest(ls.Softmax.sample(), ("CpuAcc",), budget=0.2), None, published.append)
    assert {1, 2} <= {record.backends[0].whole.runs for record in published}


def test_a_saved_profile_opens_with_its_model_or_by_itself(bench, opened):
    bench.target = "armv8.0"
    turn_to(bench, "Profile")
    run_here(bench.profile_view)
    record, saved = bench.profile_view.profile.record, download(bench, "JSON")
    for model, shapes, fits in ((REFUSED, None, True), (REFUSED, {"image": "1,32,32,3"}, False), (None, None, False)):
        view = opened(ProfileView(model, shapes=shapes))
        upload(view, "Open a saved profile", *saved)
        assert view.profile.record == record and find(view, "Times by layer").data["rows"]
        assert (view.target == "armv8.0") == fits == ("not of the open model" not in text_of(view))


def test_a_layer_has_one_number_and_one_name_in_tables_and_plots(bench, tmp_path):
    graph = GraphBuilder()
    sources = [graph.input("x", (1, 8)), graph.constant(np.ones((8, 8), np.float32))]
    dense = graph.add("FULLY_CONNECTED", sources, fused_activation_function="RELU")
    write_file(
        graph.finish(graph.add("TANH", [graph.add("LOGISTIC", [dense], name="own;other")])), tmp_path / "m.tflite"
    )
    bench.model = tmp_path / "m.tflite"
    run_here(bench.profile_view)
    for page, label in (("Model", "The model's layers"), ("Profile", "Times by layer")):
        turn_to(bench, page)
        assert [1, "Activation", "own"] in [row[:3] for row in find(bench, label).data["rows"]]
    assert "own" in bench.model_view.table.index
    labels = bench.profile_view.profile.plot_layers("CpuRef").axes[0].get_yticklabels()
    assert "1. Activation own" in [label.get_text() for label in labels]


def test_the_profile_says_what_arm_nn_does_not_run(bench):
    turn_to(bench, "Profile")
    run_here(bench.profile_view)
    table = find(bench, "Times by layer")
    table.selected = [next(n for n, row in enumerate(table.data["rows"]) if "fails" in row), 0]
    assert "does not load" in text_of(bench) and "Arm NN does not run this layer" in text_of(bench)


def test_a_profile_without_times_has_rows_and_leaves_the_device_view_working(bench):
    bench.model, bench.target = FALLBACK, "raspberry-pi-5"  # It has no GpuAcc.
    turn_to(bench, "Profile")
    enter(bench, "Backends", ["GpuAcc"])
    run_here(bench.profile_view)
    assert len(find(bench, "Times by layer").data["rows"]) == len(bench.model.nodes)
    bench.device_view.read(ls.sample_path("fallback.log"))
    for page in ("Device", "Against the plan"):
        turn_to(bench, page)
    assert len(find(bench, "The device's times by operator").data["rows"]) == len(bench.device_view.comparison.rows)


def test_the_target_follows_a_log_of_a_build_without_float16(bench):
    turn_to(bench, "Device")
    enter(bench, "Log", NO_FLOAT16)
    assert bench.target == bench.device_view.explanation.target.name == "armv8.0" and "is now armv8.0" in text_of(bench)


class User:
    """Acts on a workbench at random, and keeps its own account of what must be on show."""

    ACTIONS = ("open", "reload", "resize", "apply", "undo", "keep", "choose", "choose", "profile", "cancel")

    def __init__(self, bench, folder, seed):
        self.bench, self.random, self.folder = bench, random.Random(seed), folder
        self.options = {"backends": ["CpuAcc", "CpuRef"], "target": "armv8.2", "route": "parser"}
        self.file, self.timed = None, {}
        self.open()

    @property
    def model(self):
        return self.versions[-1][0]

    def plan(self, model=None):
        return ls.plan(model or self.model, **self.options)

    def export(self):
        self.file.write_bytes(self.random.choice([FALLBACK, REFUSED]).read_bytes())

    def open(self):
        self.file = self.folder / ("b.tflite" if self.file == self.folder / "a.tflite" else "a.tflite")
        self.export()
        enter(self.bench, "File", str(self.file))
        self.versions, self.kept = [(ls.load(self.file), None)], None

    def reload(self):
        self.export()
        press(self.bench, "Reload")
        shape, self.versions = self.versions[-1][1], [(ls.load(self.file), None)]
        self.add_size(shape)

    def resize(self):
        shape = self.random.choice([(1, 32, 32, 3), (2, 16, 16, 3)])
        enter(self.bench, "Shape", ",".join(map(str, shape)))
        self.add_size(shape)

    def add_size(self, shape):
        if shape and shape != self.model.tensors["image"].shape:
            self.versions.append((ls.load(self.model, {"image": shape}), shape))

    def apply(self):
        turn_to(self.bench, "Problems and fixes")
        if found := [fix for fix in ls.fixes(self.plan()) if fix.applies]:
            press(self.bench, "Apply")
            self.versions.append((ls.apply_fixes(self.model, found[0]), self.versions[-1][1]))

    def undo(self):
        if len(self.versions) > 1:
            press(self.bench, "Undo")
            self.versions.pop()

    def keep(self):
        turn_to(self.bench, "Before and after")
        press(self.bench, "Keep this plan to compare with")
        self.kept = self.plan()

    def choose(self):
        name, label, values = self.random.choice(
            [
                ("backends", ORDER, [["CpuAcc", "CpuRef"], ["GpuAcc", "CpuRef"]]),
                ("target", "Target", ["armv8.0", "armv8.2"]),
                ("route", "Route", ["parser", "delegate"]),
                ("reduce_fp32_to_fp16", "Reduce to Float16", [True, False]),
            ]
        )
        self.options[name] = next(value for value in values if value != (self.options.get(name) or False))
        enter(self.bench, label, self.options[name])

    def profile(self, cancelled_in=None):
        self.bench.profile_view._backends.value = ["CpuRef", "CpuAcc"]
        run_here(self.bench.profile_view, cancelled_in=cancelled_in)
        self.timed.setdefault(self.timed_case(), set()).update(["CpuRef"] if cancelled_in else ["CpuRef", "CpuAcc"])

    def cancel(self):
        self.profile("CpuAcc: preparing")

    def timed_case(self):
        return self.model, *(self.options.get(name) or False for name in ("target", "route", "reduce_fp32_to_fp16"))

    def check(self):
        bench, plan, is_changed = self.bench, self.plan(), len(self.versions) > 1
        view, name = bench.model_view, f"{self.file.stem}.fixed.tflite" if is_changed else self.file.name
        assert view.plan == plan and plan.headline in text_of(bench)
        assert (find(bench, "Route").value, find(bench, ORDER).value) == (plan.route, list(plan.backends))
        assert download(bench, "CSV")[1].decode() == ls.to_csv(plan)
        if is_changed:
            (saved := self.folder / name).write_bytes(download(bench, "Download .tflite")[1])
            assert replace(self.plan(saved), name=plan.name, changes=plan.changes).headline == plan.headline
        before = self.kept or (self.plan(self.versions[0][0]) if is_changed else None)
        assert (view.comparison and view.comparison.before) == before
        turn_to(bench, "Before and after")
        assert (ls.compare_plans(before, plan).headline if before else "Nothing to compare") in text_of(bench)

        turn_to(bench, "Support matrix")
        turn_to(bench, "The model's layers")
        assert bench.matrix.table.equals(frame_of(layer_grid(self.model, None, plan.options)))
        turn_to(bench, "Device")
        settings = {key: value for key, value in self.options.items() if key != "target"}
        assert find(bench, "Copy").text == ls.execute_network_command(name, **settings)
        turn_to(bench, "Profile")
        profile, timed = bench.profile_view.profile, self.timed.get(self.timed_case(), set())
        assert plan.headline in text_of(bench) and bool(find(bench, "Times by layer")) == bool(timed)
        if timed:
            assert {result.backend for result in profile.record.backends} == timed
            assert (profile.record.target, profile.record.route) == (plan.target.name, plan.route)
            assert download(bench, "CSV")[1].decode() == profile.to_csv()
        turn_to(bench, "Model")


@pytest.mark.parametrize("seed", range(2))
def test_after_any_actions_every_view_agrees_with_a_fresh_plan(bench, tmp_path, seed):
    user = User(bench, tmp_path, seed)
    actions = user.random.sample(User.ACTIONS * 2, 2 * len(User.ACTIONS))
    for action in actions:
        print(action)  # A failure shows the way to it.
        getattr(user, action)()
        user.check()
    assert user.plan().headline in html.unescape(download(bench, "HTML report")[1].decode())
