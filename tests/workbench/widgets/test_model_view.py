import numpy as np
import onnx
import pytest
import torch

import layerscope as ls
from layerscope.widgets import ModelView, SupportMatrix
from layerscope.widgets.graph_layout import NODE_WIDTH, lay_out
from layerscope.widgets.panes import Graph
from layerscope_engine.formats.tflite import GraphBuilder, lower, write_file
from tests.helpers.tflite.cases import CASES
from tests.workbench.widgets.user import (
    download,
    enter,
    find,
    press,
    text_of,
    turn_to,
    upload,
    visible,
    write_deep_model,
)

FALLBACK, ORDER = ls.sample_path("fallback"), "Backends, in order of preference"


@pytest.fixture
def view(opened):
    return opened(ModelView(FALLBACK))


def graph_of(view):
    return next(widget for widget in visible(view) if isinstance(widget, Graph))


def test_the_view_hands_back_what_the_library_gives(view):
    assert view.plan == ls.plan(FALLBACK) and view.plan.headline in text_of(view)
    assert view.table.equals(ls.support_matrix(FALLBACK))
    enter(view, ORDER, ["GpuAcc", "CpuRef"])
    turn_to(view, "delegate")
    enter(view, "Reduce to Float16", True)
    view.target = "ARMV8.0"
    assert view.plan == ls.plan(
        FALLBACK, "GpuAcc, CpuRef", route="delegate", reduce_fp32_to_fp16=True, target="armv8.0"
    )


def test_a_model_comes_from_a_typed_path_a_folder_a_sample_or_an_upload(opened, hostile):
    view = opened(ModelView())
    assert view.plan is view.table is None and "No model is open" in text_of(view)
    enter(view, "File", f' "{FALLBACK}" ')
    assert view.model.name == "fallback.tflite"
    enter(view, "File", str(hostile.parent))
    enter(view, "Browse", "hostile.tflite")
    assert view.model.name == "hostile.tflite"
    enter(view, "Sample", "classifier_int8")
    assert view.plan.accelerated
    upload(view, "Upload", "C:\\models\\mine.tflite", FALLBACK.read_bytes(), piece=4096)
    assert view.model.name == "mine.tflite" and view.model.layers == ls.load(FALLBACK).layers


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.tflite", b"", "empty.tflite is empty"),
        ("cut.tflite", FALLBACK.read_bytes()[:300], "cut.tflite"),
        ("page.tflite", b"<!DOCTYPE html><html>", "web page"),
        ("weights.pt", b"\x80\x04", "pickle"),
        ("run.log", ls.sample_path("fallback.log").read_bytes(), "in the Device view"),
        ("broken.json", b"{", "not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_leaves_the_open_model_as_it_was(view, name, content, message):
    before = view.plan
    upload(view, "Upload", name, content)
    assert view.plan is before and view.model is before.model
    assert message in text_of(view) and "layerscope-" not in text_of(view)


def test_an_upload_past_the_limit_is_refused_at_its_first_piece(view):
    assert not find(view, "Upload").take({"name": "huge.tflite", "size": 3 << 30, "at": 0}, [b"x"])
    assert "limit of 2 GiB" in text_of(view)


def test_graph_and_table_share_a_selection_which_survives_another_colouring(view):
    graph, table = graph_of(view), find(view, "The model's layers")
    table.selected = [2, 0]
    assert graph.selected == 2 and view.selected.groups == 4 and "grouped convolution" in text_of(view)
    turn_to(view, "Plan")
    assert view.selected.groups == 4 and "In the plan: CpuRef" in text_of(view)
    assert sum(copy for *_, copy in graph.drawing["edges"]) == len(view.plan.copies)
    graph.selected = 0
    assert table.selected[0] == 0


def test_a_refusal_that_optimize_rewrites_away_is_said_to_be_so(opened, tmp_path):
    graph = GraphBuilder()
    order = graph.constant(np.array([4, 3, 2, 1, 0], np.int32))
    there = graph.add("TRANSPOSE", [graph.input("clip", (2, 3, 4, 5, 6)), order])
    write_file(graph.finish(graph.add("RELU", [graph.add("TRANSPOSE", [there, order])])), tmp_path / "undone.tflite")
    bench = opened(ls.workbench(tmp_path / "undone.tflite"))
    assert bench.model_view.plan.accelerated and "Optimize() rewrites away" in text_of(bench)
    turn_to(bench, "Profile")
    assert "native" in text_of(bench) and "falls back" not in text_of(bench)


def test_a_problem_leads_to_its_layer(opened):
    view = opened(ModelView(ls.sample_path("fallback_and_refusal")))
    turn_to(view, "Problems and fixes")
    assert all(problem.title in text_of(view) for problem in view.plan.problems)
    press(view, "Show in graph")
    assert view.selected.kind == "StandIn" and "GELU" in text_of(view)


def test_fixes_are_applied_compared_downloaded_and_undone(opened, tmp_path):
    view = opened(ModelView(ls.sample_path("fallback_and_refusal")))
    before = view.plan
    turn_to(view, "Problems and fixes")
    press(view, "Apply all")
    assert view.plan.accelerated and view.comparison.before == before and not view.comparison.remaining
    name, content = download(view, "Download .tflite")
    (tmp_path / name).write_bytes(content)
    assert name == "fallback_and_refusal.fixed.tflite" and ls.plan(tmp_path / name).accelerated
    assert f"{name} loads and runs wholly" in text_of(view) and "The values agree" in text_of(view)
    press(view, "Undo")
    assert "The values agree" not in text_of(view)
    assert view.model is before.model and view.plan == before and find(view, "Undo") is None


def test_a_download_is_converted_and_checked_on_the_users_inputs(opened, tmp_path):
    view = opened(ModelView(ls.load(torch.nn.GELU(), {"input": (1, 8)})))
    np.save(tmp_path / "x.npy", np.zeros((1, 8), np.float32))
    enter(view, "Check on", f' "{tmp_path / "x.npy"}"')
    name, content = download(view, "Download .tflite")
    (tmp_path / name).write_bytes(content)
    assert ls.plan(tmp_path / name).accelerated and "The values are the same" in text_of(view)


def test_a_download_with_wrong_values_says_why_and_that_the_check_cannot_see_them(opened):
    view = opened(ModelView(ls.sample_path("fallback")))
    enter(view, "Shape", "1,32,32,3")
    download(view, "Download .tflite")
    assert "Problems of the written file" in text_of(view) and "will be wrong" in text_of(view)


def test_a_model_that_was_resized_after_a_fix_is_checked_at_that_size(opened):
    view = opened(ModelView(ls.sample_path("fallback")))
    turn_to(view, "Problems and fixes")
    press(view, "Apply")
    enter(view, "Shape", "2,96,96,3")
    download(view, "Download .tflite")
    assert "The values" in text_of(view) and "not compared" not in text_of(view)


def test_a_kept_plan_is_compared_with_the_next(view):
    turn_to(view, "Before and after")
    assert view.comparison is None
    press(view, "Keep this plan to compare with")
    enter(view, ORDER, ["CpuAcc"])
    assert "The model no longer runs" in text_of(view)


def test_a_new_input_size_is_taken_and_a_bad_one_shows_beside_its_field(view):
    before = view.model
    for text in ("1,2,three", "1,2"):
        enter(view, "Shape", text)
        assert view.model is before and "ls-invalid" in find(view, "Shape")._dom_classes
    enter(view, "Shape", "2x32x32x3")
    assert view.model.tensors["image"].shape == (2, 32, 32, 3)
    view.undo()
    assert view.model is before and find(view, "Shape").value == "1×64×64×3"


def test_open_dimensions_are_asked_for(view):
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", 8]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "open", [x], [y])
    upload(view, "Upload", "open.onnx", onnx.helper.make_model(graph).SerializeToString())
    assert "open.onnx has open dimensions" in text_of(view) and find(view, "Shape").placeholder == "batch×8"
    assert view.model.name == "fallback.tflite" and view.plan.headline not in text_of(view) and not find(view, "CSV")
    enter(view, "Shape", "4, 8")
    assert view.model.tensors["x"].shape == (4, 8) and view.plan.loads


def test_the_plan_is_shared_as_a_report_and_as_csv(view):
    assert download(view, "CSV") == ("fallback.plan.csv", ls.to_csv(view.plan).encode())
    assert b"falls back" in download(view, "HTML report")[1]


def test_a_reproducer_is_of_the_selected_layer_or_else_of_the_first_problem(view):
    assert download(view, "Reproducer .tflite") == ("reproducer.tflite", ls.reproducer(FALLBACK).tflite)
    graph_of(view).selected = 8
    assert download(view, "Reproducer .json")[1].decode() == ls.reproducer(FALLBACK, 5).to_json()


def test_the_matrix_shows_types_or_layers_and_a_cell_opens_its_reasons(opened):
    matrix = opened(SupportMatrix(FALLBACK))
    assert matrix.table.equals(ls.support_matrix(FALLBACK))
    find(matrix, "Support matrix").selected = [2, 4]
    assert (matrix.selected.backend, matrix.selected.runs) == ("CpuAcc", False)
    assert matrix.selected.reasons[0].got in text_of(matrix)
    turn_to(matrix, "Layer types")
    turn_to(matrix, "GpuAcc")
    assert matrix.table.equals(ls.type_matrix("GpuAcc"))


def test_the_layout_puts_readers_below_and_keeps_nodes_apart():
    edges = [(0, n) for n in range(1, 6)] + [(n, 6) for n in range(1, 6)] + [(6, 7), (0, 7)]
    centres = lay_out(9, edges).centres
    assert all(centres[source][1] < centres[reader][1] for source, reader in edges)
    assert all(a[1] != b[1] or abs(a[0] - b[0]) >= NODE_WIDTH for n, a in enumerate(centres) for b in centres[:n])


def test_a_deep_network_does_not_drift_aside(opened, tmp_path):
    def width(blocks):
        drawing = graph_of(opened(ModelView(write_deep_model(tmp_path / "deep.tflite", blocks)))).drawing
        return np.ptp([node[0] for node in drawing["nodes"]])

    assert width(30) <= width(3) + NODE_WIDTH


def test_the_plan_colouring_shows_every_problem(opened):
    for case in ("refuses/FLOOR", "refuses/unread-input", "drifts/mirrored-convolution"):
        view = opened(ModelView(lower(CASES[case]())))
        turn_to(view, "Plan")
        table = find(view, "The model's layers")
        troubled = [n for n, row in enumerate(table.data["rows"]) if table.data["legend"][row[4]]["severity"]]
        table.selected = [troubled[0], 0]
        assert view.plan.problems[0].reasons[0].finding.id in text_of(view)


def test_a_model_is_swept(view):
    turn_to(view, "Sweep")
    enter(view, "Vary: values", "1, 2")
    view._sweep.runner.run()
    assert (
        view.sweep.equals(ls.sweep(FALLBACK, batch=[1, 2])) and len(find(view, "The sweep's points").data["rows"]) == 6
    )
    enter(view, "Vary: values", "1, many")
    view._sweep.runner.run()
    assert "The values of batch: " in text_of(view)
