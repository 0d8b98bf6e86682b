"""Each view alone in JupyterLab: what only a browser can show."""

import random
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import layerscope as ls
from layerscope_engine.formats.tflite import GraphBuilder, write_file
from tests.browser.lab import browsing, serving
from tests.helpers.precision.nets import images
from tests.workbench.widgets.user import HOSTILE, write_deep_model, write_hostile_model

pytestmark = pytest.mark.browser

SELECTED_CELL = "[role=gridcell][aria-selected=true]"
LEGIBLE_NODES = """svg => {
    const room = svg.getBoundingClientRect();
    const boxes = [...svg.querySelectorAll("[data-node]")].map(node => node.getBoundingClientRect());
    return boxes.filter(box => box.width > 110 && box.left >= room.left && box.right <= room.right
        && box.top >= room.top && box.bottom <= room.bottom).length;
}"""


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("lab")) as address, browsing(address) as lab:
        yield lab


@pytest.fixture
def lab(started):
    started.faults.clear()
    yield started
    assert started.faults == []


def test_the_builder_marks_errors_copies_saves_fixes_and_sweeps(lab, tmp_path):
    lab.show("ls.widgets.LayerBuilder('Softmax')")
    lab.field("input shape").fill("")
    lab.field("input shape").press_sequentially("[2, 100]")
    lab.field("beta").fill("hot")
    expect(lab.find(".ls-field", "beta").get_by_role("alert")).to_contain_text("'hot'")
    expect(lab.field("input shape")).to_have_value("[2, 100]")
    lab.field("beta").fill("2")
    lab.tab("Code")
    expect(lab.find(".ls-code")).to_contain_text("beta=2.0")
    lab.button("Copy as Python").click()
    lab.page.wait_for_function("async () => (await navigator.clipboard.readText()).includes('beta=2.0')")
    saved = ls.load_layer(lab.download("Save JSON", tmp_path))
    exec(lab.page.evaluate("navigator.clipboard.readText()"), names := {})
    assert saved.input.shape == (2, 100) and names["layer"] == saved

    lab.tab("Layer")
    lab.field("Data type").select_option("BFloat16")
    lab.button("Find fixes for CpuAcc").click()
    lab.button("Apply").first.click()
    expect(lab.find(".ls-card", "CpuAcc")).to_contain_text("native")
    expect(lab.field("Data type").locator("option:checked")).to_have_text("Set all to…")
    lab.button("Undo").click()
    expect(lab.button("Find fixes for CpuAcc")).to_be_visible()

    lab.tab("Sweep")
    expect(lab.find(".ls-code")).to_have_count(0)
    lab.button("Run sweep").click()
    expect(lab.find(".ls-plot")).to_be_visible()
    expect(lab.find("[role=gridcell]", "QAsymmS8").first).to_be_visible()


def test_a_double_click_or_an_arrow_key_does_not_act_twice_or_by_itself(lab):
    lab.show("ls.widgets.LayerBuilder('Concat')")
    for count in (3, 4):
        lab.field("Add a tensor").select_option("inputs")
        expect(lab.field(f"inputs[{count - 1}] shape")).to_be_visible()
    lab.find(".ls-remove").first.dblclick(delay=50)
    lab.field("Preset").press("ArrowDown")
    lab.page.keyboard.press("Escape")
    lab.field("inputs[0] shape").fill("1,5,5,5")  # Once this has arrived, so has all before it.
    expect(lab.find(".ls-card", "unsupported").or_(lab.find("[role=alert]")).first).to_be_visible()
    assert lab.ask("view.layer.kind, len(view.layer.inputs)") == ("Concat", 3)


def test_the_matrix_searches_filters_sorts_and_follows_the_keyboard(lab):
    lab.show("ls.widgets.SupportMatrix()")
    rows = lab.find(".ls-grid-body [role=row]")
    lab.field("Search").fill("POOLING")
    expect(rows).to_have_text([re.compile("Pooling2d"), re.compile("Pooling3d")])
    lab.button("Layer type").click()
    lab.button("Layer type↑").click()
    expect(rows.first).to_contain_text("Pooling3d")
    lab.field("Search").fill("")
    lab.field("Target").select_option("armv8.0")
    lab.field("Filter").select_option("via_fp32")
    converted = (ls.type_matrix("CpuAcc", target="armv8.0") == "via_fp32").any(axis=1).sum()
    expect(lab.view).to_contain_text(f"{converted} of {len(ls.LAYER_TYPES)} rows")

    lab.field("Filter").select_option("")
    lab.find("[role=grid]").focus()
    for key in ("ArrowDown", "Control+End", "End", "Home", "ArrowRight", "ArrowRight", "ArrowRight", "d", "d"):
        lab.page.keyboard.press(key)  # Left to JupyterLab, the last two would delete the cell.
    expect(lab.find(SELECTED_CELL)).to_have_attribute("aria-label", "BFloat16: unsupported")
    expect(lab.find(".ls-details")).to_contain_text(re.compile("must.*Activation.*BFloat16"))
    expect(lab.find(".ls-details .ls-card").first).to_be_in_viewport(ratio=1)
    lab.field("Search").fill("conv2d float16")
    expect(rows).to_have_text([re.compile(f"{kind}Convolution2d") for kind in ("Transpose", "Depthwise", "^")])


def test_the_graph_shares_its_selection_pans_zooms_and_shows_copies(lab):
    lab.show("ls.widgets.ModelView(ls.sample_path('fallback'))")
    lab.find("[data-node='2']").click()
    expect(lab.find(".ls-grid-body [role=row][aria-selected=true]")).to_contain_text("block/grouped")
    expect(lab.find(".ls-details")).to_contain_text("no grouped convolution")
    lab.field("Search").fill("Softmax:0:5")
    lab.find("[role=gridcell]", "Softmax").click()
    expect(lab.find("g.ls-selected")).to_contain_text("Softmax")

    scene = lab.find(".ls-graph > svg > g")
    before = scene.get_attribute("transform")
    lab.button("Zoom in").click()
    expect(scene).not_to_have_attribute("transform", before)
    before, canvas = scene.get_attribute("transform"), lab.find(".ls-graph > svg")
    canvas.drag_to(canvas, source_position={"x": 60, "y": 20}, target_position={"x": 90, "y": 120})
    expect(scene).not_to_have_attribute("transform", before)

    lab.tab("Plan")
    expect(lab.find(".ls-legend")).to_contain_text("copies")
    lab.button("Fit").click()
    expect(lab.view.locator(".ls-copy")).to_have_count(len(ls.plan(ls.sample_path("fallback")).copies))


def test_a_deep_model_is_legible_all_along_and_the_next_one_starts_afresh(lab, tmp_path):
    lab.show(f"ls.widgets.ModelView({str(write_deep_model(tmp_path / 'deep.tflite'))!r})")
    strip, canvas = lab.find(".ls-strip"), lab.find(".ls-graph > svg")
    for share in (0.3, 0.95):
        lab.button("Fit").click()
        strip.click(position={"x": 5, "y": share * strip.bounding_box()["height"]})
        assert canvas.evaluate(LEGIBLE_NODES) >= 2
    lab.field("Search").fill("fully_connected")
    expect(lab.view).to_contain_text(re.compile(r"\d+ of \d+ rows"))
    lab.find("[role=grid]").evaluate("grid => grid.scrollTo(0, 300)")
    lab.enter("File", write_deep_model(tmp_path / "another.tflite"))
    expect(lab.field("Search")).to_have_value("")
    expect(lab.find("[role=gridcell]", "block_0/dense").first).to_be_in_viewport()


def test_a_reload_or_a_new_backend_leaves_nothing_stale(lab, tmp_path):
    (file := tmp_path / "mine.tflite").write_bytes(ls.sample_path("fallback").read_bytes())
    lab.show(f"ls.widgets.ModelView({str(file)!r})")
    lab.enter("Shape", "2,32,32,3")
    expect(lab.find(".ls-changed")).to_contain_text("2×32×32×3")
    file.write_bytes(ls.sample_path("fallback_and_refusal").read_bytes())
    lab.button("Reload").click()
    expect(lab.find(".ls-verdict")).to_contain_text("does not load")
    expect(lab.field("Shape")).to_have_value("2×32×32×3")
    lab.ask("bool(ls.register_backend(type('Npu', (ls.armnn.ILayerSupport,), {'name': 'Npu'})))")
    expect(lab.button("Add Npu")).to_be_visible()
    lab.ask("ls.unregister_backend('Npu')")


def test_plans_are_changed_fixed_compared_and_undone(lab, tmp_path):
    lab.show("ls.widgets.ModelView(ls.sample_path('fallback_and_refusal'))")
    verdict = lab.find(".ls-status-line .ls-verdict")
    lab.tab("delegate")
    expect(verdict).to_contain_text("delegate")
    lab.tab("parser")
    lab.button("Add GpuAcc").click()
    lab.button("Move GpuAcc earlier").click()
    lab.button("Move GpuAcc earlier").click()
    lab.enter("Shape", "1,32,32,3")
    expect(lab.find(".ls-changed")).to_contain_text("1×32×32×3")
    lab.tab("Problems")
    lab.button("Apply all").dblclick()
    expect(verdict).to_contain_text("runs wholly on GpuAcc")
    lab.tab("Before and after")
    expect(lab.view).to_contain_text("The model now runs")
    assert ls.plan(lab.download("Download .tflite", tmp_path), "GpuAcc").accelerated
    expect(lab.find(".ls-file-check")).to_contain_text("The values agree")
    lab.button("Undo").click()
    expect(verdict).to_contain_text("does not load")
    expect(lab.find(".ls-file-check")).to_have_count(0)


def test_a_model_larger_than_a_message_uploads_and_a_bad_one_leaves_it_open(lab, tmp_path):
    graph = GraphBuilder()
    sources = [graph.input("x", (1, 2048)), graph.constant(np.ones((1536, 2048), np.float32))]
    write_file(graph.finish(graph.add("FULLY_CONNECTED", sources)), tmp_path / "large.tflite")
    (tmp_path / "noise.tflite").write_bytes(random.Random(0).randbytes(999))
    lab.show("ls.widgets.ModelView()")
    lab.upload("Upload", tmp_path / "large.tflite")
    expect(lab.find(".ls-verdict")).to_contain_text("large.tflite loads")
    lab.upload("Upload", tmp_path / "noise.tflite")
    expect(lab.find(".ls-error")).to_contain_text("noise.tflite")
    expect(lab.find(".ls-verdict")).to_contain_text("large.tflite loads")


def test_names_stay_text_in_every_view(lab, tmp_path):
    lab.show(f"ls.workbench({str(write_hostile_model(tmp_path / 'hostile.tflite'))!r})")

    def check(*places):
        for place in places:
            for name in HOSTILE:
                expect(lab.find(place, name).first).to_be_visible()
        expect(lab.view.locator("img:not(.ls-plot), .MathJax, mjx-container")).to_have_count(0)

    check(".ls-shape", "[role=gridcell]", "[data-node]")
    lab.tab("Problems")
    expect(lab.find(".ls-card", HOSTILE[0]).first).to_be_visible()
    lab.tab("Support matrix")
    lab.tab("The model's layers")
    check("[role=gridcell]")

    lab.tab("Profile")
    lab.enter("Seconds each", 0)
    lab.button("Run profile").click()
    expect(lab.find(".ls-plot")).to_be_visible()
    check("[role=gridcell]")


def test_a_run_leaves_the_rest_working_and_can_be_cancelled(lab):
    backend = """
        import threading

        @ls.register_backend
        class Stuck(ls.armnn.ILayerSupport):
            name = "Stuck"
            kernels = {ls.Softmax: lambda layer, x: threading.Event().wait()}

            def IsSoftmaxSupported(self, input, output, descriptor):
                return True
    """
    lab.show("ls.workbench(ls.sample_path('fallback'))", backend)
    lab.tab("Profile")
    for name in ("CpuRef", "GpuAcc"):
        lab.button(f"Remove {name}").click()
    lab.enter("Seconds each", 0)
    lab.button("Run profile").dblclick(delay=150)
    expect(lab.find(".ls-stage")).to_contain_text("Stuck")
    expect(lab.find(".ls-progress")).to_be_visible()
    lab.tab("Layer builder")
    lab.field("input shape").fill("1,7,7,32")
    expect(lab.field("output shape")).to_have_attribute("placeholder", "1×7×7×64")
    lab.tab("Profile")
    lab.button("Cancel").click()
    expect(lab.find(".ls-stage")).to_contain_text("Cancelled")
    expect(lab.find(".ls-card", "CpuAcc").first.locator(".ls-time")).to_be_visible()
    for target, times in (("armv8.0", 0), ("armv8.2", 1)):
        lab.field("Target").select_option(target)
        expect(lab.find(".ls-card", "CpuAcc").first.locator(".ls-time")).to_have_count(times)
    lab.ask("ls.unregister_backend('Stuck')")


def test_the_device_view_reads_a_pasted_log(lab, tmp_path):
    lab.show("ls.widgets.DeviceView(ls.sample_path('fallback'))")
    expect(lab.find(".ls-code")).to_contain_text("ExecuteNetwork -m fallback.tflite")
    lab.field("Log").click()
    lab.page.evaluate("text => navigator.clipboard.writeText(text)", ls.sample_path("fallback.log").read_text())
    lab.page.keyboard.press("ControlOrMeta+V")
    expect(lab.find(".ls-report")).to_contain_text("block/grouped")
    lab.tab("Times")
    expect(lab.find("[role=gridcell]", "CpuRef")).to_have_count(1)
    assert "traceEvents" in lab.download("Trace", tmp_path).read_text()
    lab.tab("Against the plan")
    expect(lab.find(".ls-headline")).to_contain_text("every layer ran as planned")


def test_the_compare_view_adds_the_variants_ranks_the_layers_and_downloads(lab, tmp_path):
    model = ls.load(ls.sample_path("classifier_float"))
    np.save(tmp_path / "samples.npy", images(4, shape=model.tensors[model.inputs[0]].shape))
    lab.show("ls.workbench(ls.sample_path('classifier_float'))")
    lab.tab("Compare")
    rows = lab.find(".ls-wide tr")
    expect(rows).to_have_text([re.compile("peak memory"), re.compile("classifier_float.*accelerated")])
    lab.button("Add Float16 and int8").click()
    expect(lab.find(".ls-error")).to_contain_text("samples of real inputs")

    lab.upload("Upload samples", tmp_path / "samples.npy")
    expect(lab.field("Samples")).to_have_value("samples.npy (uploaded)")
    lab.field("Time on this host").check()
    lab.button("Add Float16 and int8").click()
    expect(rows).to_have_text([re.compile(text) for text in ("difference", "float32", "float16.* ms", "int8.* ms")])
    expect(lab.find(".ls-plot")).to_be_visible()
    assert lab.ask("float(view.compare_view.table.difference.int8)") > 0
    written = lab.download("Download int8 .tflite", tmp_path)
    assert ls.plan(written).accelerated and "Quantize" in [layer.kind for layer in ls.load(written).layers]

    expect(lab.button("Add Float16 and int8")).to_be_visible()
    lab.button("Find the costliest layers").click()
    expect(lab.find(".ls-parts", "Costliest layers")).to_contain_text("CONV_2D")
