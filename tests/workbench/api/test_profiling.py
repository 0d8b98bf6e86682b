"""A profile's tables and plots, and `layerscope profile`."""

import csv
import io
import itertools
import json
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.runtime.timing import measuring, profiler
from tests.helpers.runtime.nets import chain_of, with_fallback

PLOTS = ("plot_layers", "plot_types", "plot_backends", "plot_roofline", "plot_errors")
HOSTILE = ("<script>$\\frac{a$</script>", "=1+1", "a/very/long/path/" * 30, "two\nlines\x00", "卷积层", "_hidden", "")


@pytest.fixture(scope="module")
def long():
    return ls.profile(chain_of(800, HOSTILE), ["CpuRef", "CpuAcc"], budget=0)


@pytest.fixture(scope="module")
def short():
    return ls.profile(with_fallback(), ["CpuRef", "CpuAcc"], budget=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("plot", PLOTS)
def test_plots_of_800_oddly_named_layers_are_readable(long, plot):
    figure = getattr(long, plot)()
    FigureCanvasAgg(figure).draw()
    assert long.record.host.device.split()[0] in figure.get_supxlabel() and figure.get_figheight() < 12
    for panel in figure.axes:
        assert panel.get_position().width > 0.5
        boxes = [label.get_window_extent() for label in panel.get_yticklabels()]
        assert not any(upper.overlaps(lower) for upper, lower in itertools.pairwise(boxes))


def test_the_slowest_layers_are_the_ones_drawn(short):
    bars = short.plot_layers("cpuacc", top=2).axes[0].patches
    slowest = short.table.query("backend == 'CpuAcc'").median_ms.nlargest(2)
    assert [bar.get_width() for bar in bars] == pytest.approx(slowest.tolist())


def test_a_fallback_is_marked_in_the_plot(short):
    labels = [label.get_text() for label in short.plot_layers("CpuAcc").axes[0].get_yticklabels()]
    assert [label for label in labels if "on CpuRef" in label] == ["1. Pooling2d (on CpuRef)"]


def test_quantisation_error_is_drawn_along_the_model(short):
    (line,) = short.plot_errors("CpuRef").axes[0].lines
    assert list(line.get_ydata()) == short.table.query("backend == 'CpuRef'").quantisation_error.tolist()


def test_the_roof_is_the_measured_peak(short):
    (line,) = short.plot_roofline("CpuRef").axes[0].lines
    assert max(line.get_ydata()) == pytest.approx(short.record.backends[0].peaks.flops["float32"] / 1e9)


def test_what_cannot_be_plotted_is_said(short):
    refused = ls.profile(with_fallback().layers[1], "CpuAcc")
    for plot, message in [
        (refused.plot, "no times to plot"), (lambda: short.plot("GpuAcc"), "Unknown backend"),
        (lambda: short.plot(top=0), "top"),
    ]:  # fmt: skip
        with pytest.raises(ls.LayerscopeError, match=message):
            plot()


def test_names_stay_text_in_html_text_and_csv(long):
    page = ElementTree.fromstring(long._repr_html_())
    assert page.find(".//script") is None and HOSTILE[0] in page.find(".//b").text
    assert "\x00" not in long.to_text(800) and "not of Arm NN" in repr(long)
    names = {row["name"] for row in csv.DictReader(io.StringIO(long.to_csv()))}
    assert "'=1+1" in names and "=1+1" not in names


def command(*words):
    return main(["profile", *map(str, words), "--budget", "0"])


def test_the_command_prints_and_writes(tmp_path, capsys):
    saved, plot, trace = (tmp_path / name for name in ("profile.json", "plot.svg", "trace.json"))
    assert (
        command(ls.sample_path("fallback"), "--backends", "cpuacc", "--save", saved, "--plot", plot, "--trace", trace)
        == 0
    )
    assert capsys.readouterr().out == ls.load_profile(saved).to_text() + "\n"
    assert ElementTree.parse(plot).getroot().tag.endswith("svg") and json.loads(trace.read_text())


@pytest.mark.parametrize("prefix", ["", "input="])
def test_the_command_takes_a_layer_and_its_input(prefix, tmp_path, capsys):
    ls.save_layer(ls.Quantize(ls.TensorInfo((1,)), output=ls.TensorInfo((1,), "QAsymmS8", 1)), tmp_path / "layer.json")
    np.save(tmp_path / "x.npy", [0.8])
    assert (
        command(tmp_path / "layer.json", "--backend", "CpuRef", "--input", f"{prefix}{tmp_path}/x.npy", "--json") == 0
    )
    (row,) = json.loads(capsys.readouterr().out)["backends"][0]["layers"]
    assert row["quantisation_error"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--backends", "CpuAc"], "Did you mean 'CpuAcc'"), (["--threads", "0"], "threads"), (["--top", "-1"], "--top"),
        (["--input", "none.npy"], "does not exist"), (["--plot", "plot.gif"], "--plot"),
        (["--save", "no/such/folder.json"], "no such folder"), (["--save", "other.tflite"], "name of a TfLite model"),
    ],
)  # fmt: skip
def test_the_command_refuses_bad_input_before_it_measures(words, message, capsys):
    assert command(ls.sample_path("fallback"), *words) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out


def test_the_command_exits_1_where_nothing_was_timed(tmp_path, capsys):
    ls.save_layer(with_fallback().layers[1], tmp_path / "layer.json")
    assert command(tmp_path / "layer.json", "--backends", "CpuAcc", "--plot", tmp_path / "plot.png") == 1
    assert "L2" in capsys.readouterr().out


def test_an_interrupted_command_saves_what_it_has(tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(measuring.Measurement, "repeat", interrupt)
    assert command(ls.sample_path("fallback"), "--save", tmp_path / "partial.json") == 130
    assert ls.load_profile(tmp_path / "partial.json").table.first_ms.notna().all()


def test_the_plot_of_layers_shows_the_spread_and_a_busy_host(monkeypatch):
    monkeypatch.setattr(time, "thread_time", lambda: 0)
    monkeypatch.setattr(profiler, "_SHORTEST_WATCH", 0)
    profile = ls.profile(chain_of(4), "CpuAcc", budget=0.01, errors=False)
    (panel,) = profile.plot_layers().axes
    assert "shared the host" in panel.get_title(loc="left")
    (whiskers,) = panel.containers[0].lines[2]
    drawn = sorted(end[0] - start[0] for start, end in whiskers.get_segments())
    assert drawn == pytest.approx(sorted(profile.table.spread_ms.dropna()))


def test_profiling_needs_only_torch_numpy_and_psutil(tmp_path):
    """As on a GPU machine, which also has to import the CUDA tests and benchmarks."""
    absent = [
        "jupyterlab",
        "IPython",
        "ipywidgets",
        "anywidget",
        "pandas",
        "matplotlib",
        "tflite",
        "onnx",
        "tqdm",
    ]
    ls.save_layer(ls.Convolution2d.sample(), file := tmp_path / "layer.json")
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); "
        "import benchmarks.gpu, tests.engine.runtime.test_cuda; "
        f"from layerscope.cli import main; sys.exit(main(['profile', {str(file)!r}, '--budget', '0']))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0 and "CpuAcc" in done.stdout, done.stderr
