"""Runs the notebooks as a user gets them: copied out of the package, away from the checkout."""

import base64
import html
import io
import re
from pathlib import Path

import nbformat
import pytest
from matplotlib.image import imread
from nbclient import NotebookClient

import layerscope as ls
from layerscope.cli.commands.lab import copy_notebooks
from layerscope_engine.formats.tflite import GraphBuilder, write_file

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
WIDGET_VIEW, WIDGET_STATE = "application/vnd.jupyter.widget-view+json", "application/vnd.jupyter.widget-state+json"
PLOT, NOTHING = "<plot>", "^$"
TINY = r"np\.float32\((0\.0|[\d.]+e-(0[5-9]|[1-9]\d))\)"

SHOWN = {
    "a_backend_of_my_own": [
        NOTHING,
        "GpuAcc Npu .*unsupported",
        r"It cannot stride, and the strides are \(2, 2\)",
        "7 layers fall back from Npu to CpuRef",
        r"array\(\[\[.*dtype=int8",
    ],
    "explore_and_share": [
        PLOT,
        "ExecuteNetwork -m fallback.tflite",
        "1 known cause.*no grouped convolution",
        PLOT,
        "to_share/fixed.tflite .*layer.tflite .*report.html .*sweep.csv .*trace.json",
    ],
    "float_float16_or_int8": [
        "Model classifier_float",
        "float32, float16 and int8 are accelerated.*host time",
        PLOT,
        "own build .* True .*Debian's .* False",
        "operator name type error largest",
        "mostly int8 are accelerated",
        "chosen.tflite loads and runs wholly on CpuAcc",
    ],
    "from_torch_to_a_file": [
        "from_torch.tflite loads and runs wholly on CpuAcc.*The values agree.*2 fixes applied",
        "gelu .*linear",
        TINY,
        "from_torch_nhwc.tflite.*1×62×62×3",
    ],
    "nnapi": [
        r"\[True, True, False, False\]",
        "CHANNEL_SHUFFLE . unsupported.*only without its optional",
        "CHANNEL_SHUFFLE . native.*Float16",
        "embedder loads and runs wholly on CpuAcc",
        "HAL 1.3: GpuAcc.*ABS . native",
    ],
    "profiling_on_a_gpu": [NOTHING, "Profile of fallback.tflite.*block/grouped", PLOT, PLOT, "block/grouped CpuRef"],
    "reading_the_support_matrix": [
        "int16x8 . unsupported . unsupported . crashes",
        r"GpuAcc \(armv8.2\): crashes",
        r"CpuRef \(armv8.2\): wrong_values",
        "fails_at_load.*core.load.unequal-ranks",
        "float16 Float16 CpuAcc . via Float32 . native",
        "Convolution2d . native . native . unsupported",
        "block/grouped 1 Convolution2d .* Arm NN has no grouped convolution",
    ],
    "tour": [
        "output 1×111×111×32",
        "Convolution2d native unsupported unsupported",
        "acl.weighted.per-tensor-symmetric-weights",
        "Store the same values as QAsymmS8",
        "Wrong values.*1 layer falls back from CpuAcc to CpuRef",
        "Profile of fallback.tflite.*block/grouped",
        PLOT,
    ],
    "why_is_my_layer_refused": [
        "Convolution2d wrong_values unsupported unsupported",
        "acl.convolution.grouped",
        r"CpuRef \(armv8.2\): wrong_values",
        "Split it into one convolution for each group",
        "Splitter native native native.*Concat native native native",
        TINY,
        "Reproducer of Convolution2d",
        "reproducer.json.*reproducer.tflite",
    ],
    "will_my_model_run": [
        r"does not load.*operator 3 \(GELU\)",
        "2 fixes.*CONV_2D.*GELU",
        "The model now runs: 3 problems solved, 0 new",
        "The values agree",
        "loads and runs wholly on CpuAcc.*4×64×64×3",
        "fixed.tflite loads and runs wholly on CpuAcc",
    ],
    "workbench": ["<widget>.*CpuAcc"],
}
"""For each code cell, a pattern for what a reader sees: its HTML's text where it has HTML, and else its plain text."""


def widget_text(model_id, widgets):
    """The state of a widget and of all within it. Each must be alive in the kernel."""
    assert model_id in widgets, "The cell shows a widget that is closed."
    state = widgets[model_id]["state"]
    assert not [output for output in state.get("outputs", ()) if output["output_type"] == "error"]
    inner = [widget_text(child.removeprefix("IPY_MODEL_"), widgets) for child in state.get("children", ())]
    return " ".join([*(str(value) for name, value in state.items() if not name.startswith("_")), *inner])


def seen(output, widgets):
    if output.output_type == "stream":
        assert output.name == "stdout" or not re.search("Traceback|Error|Warning", output.text), output.text
        return output.text if output.name == "stdout" else ""
    if WIDGET_VIEW in output.data:
        return "<widget> " + widget_text(output.data[WIDGET_VIEW]["model_id"], widgets)
    if "image/png" in output.data:
        pixels = imread(io.BytesIO(base64.b64decode(output.data["image/png"])))
        return PLOT if (pixels != pixels[0, 0]).any() else "<blank>"
    if "text/html" in output.data:
        return html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", output.data["text/html"]))
    return output.data["text/plain"]


@pytest.mark.parametrize("source", NOTEBOOKS, ids=lambda file: file.stem)
def test_each_cell_of_a_notebook_shows_what_it_should(source, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    copy_notebooks(tmp_path)
    assert (tmp_path / source.name).read_bytes() == source.read_bytes(), "Run make install."
    notebook = nbformat.read(tmp_path / source.name, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    widgets = notebook.metadata.get("widgets", {}).get(WIDGET_STATE, {}).get("state", {})
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell, pattern in zip(cells, SHOWN[source.stem], strict=True):
        # A failure while a result is drawn does not stop the cell: it becomes one more output.
        assert not [output for output in cell.outputs if output.output_type == "error"], cell.source
        text = " ".join(word for output in cell.outputs for word in seen(output, widgets).split())
        assert re.search(pattern, text), f"{cell.source}\nshows: {text[:2000]}"


@pytest.mark.parametrize("name", ["will_my_model_run", "reading_the_support_matrix", "a_backend_of_my_own"])
def test_a_notebook_takes_the_users_own_model(name, tmp_path, monkeypatch):
    graph = GraphBuilder()
    write_file(graph.finish(graph.add("TANH", [graph.input("samples", (1, 12))])), tmp_path / "mine.tflite")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ls, "sample_path", lambda _: "mine.tflite")
    notebook, names = nbformat.read(next(file for file in NOTEBOOKS if file.stem == name), as_version=4), {}
    try:
        for cell in notebook.cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
    finally:
        if "Npu" in ls.backend_names():
            ls.unregister_backend("Npu")
    assert names["model"].inputs == ("samples",)
