"""What a profile measures, and its file."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import layerscope as ls
from layerscope_engine.profiles.records import ProfileRequest, Timing
from layerscope_engine.runtime.compiler import quint8
from layerscope_engine.runtime.timing import profiler
from layerscope_engine.runtime.timing.measuring import is_settled
from layerscope_engine.support import Backend
from tests.helpers.runtime.nets import chain_of, with_fallback, with_unknown_operator

CPUS = ["CpuRef", "CpuAcc"]
VERSION_1 = Path(__file__).with_name("data") / "profile_version_1.json"


@pytest.fixture(scope="module")
def profile():
    return ls.profile(ls.sample_path("classifier_int8"), CPUS, budget=0.05)


def test_every_layer_has_one_row_on_each_backend(profile):
    model = ls.load(ls.sample_path("classifier_int8"))
    for _, rows in profile.table.groupby("backend"):
        assert sorted(rows.position.dropna()) == list(range(len(model.nodes)))
        assert rows.share.sum() == pytest.approx(1)
        assert rows.macs.sum() == sum(layer.macs for layer in model.layers)
        assert rows.note[rows.median_ms.isna()].str.startswith("fused into").all()


def test_a_timed_row_has_every_figure(profile):
    rows = profile.table.query("layer == 'Convolution2d'")
    figures = ["median_ms", "first_ms", "runs", "macs", "bytes", "peak_bytes", "gflops", "quantisation_error"]
    assert (rows[figures] > 0).all(axis=None)
    np.testing.assert_allclose(rows.gflops, (2e-6 * rows.macs / rows.median_ms).astype(float))


def test_emulated_int8_is_told_from_real_int8(profile):
    rows = profile.table.query("layer == 'Convolution2d'")
    assert set(rows.computed_in[rows.backend == "CpuRef"]) == {"float32"}
    assert (rows.note == "QAsymmS8 emulated in float32").tolist() == (rows.computed_in != "int8").tolist()


def test_errors_are_against_cpuref(profile):
    worst = profile.table.groupby("backend").error.max()
    assert worst["CpuRef"] == 0 and worst["CpuAcc"] < 0.1


def test_a_wrong_kernel_shows_in_its_layers_error():
    class Doubling(Backend):
        name, kernels = "Doubling", {"Softmax": lambda layer, x: 2 * x.softmax(-1)}

        def check(self, layer, target):
            return ()

    table = ls.profile(chain_of(3), Doubling(), budget=0).table
    assert table.error.tolist() == pytest.approx([0, 1, 1])
    assert table.own_error.tolist() == pytest.approx([0, 1, 0])


def test_quantisation_error_is_that_of_rounding():
    layer = ls.Quantize(ls.TensorInfo((2,)), output=ls.TensorInfo((2,), "QAsymmS8", 1))
    table = ls.profile(layer, "CpuRef", inputs=[[0.25, 2.0]], budget=0).table
    assert table.quantisation_error[0] == pytest.approx(0.25 / np.hypot(0.25, 2))


def test_peak_memory_counts_the_input_and_the_output():
    layer = ls.Activation(ls.TensorInfo((1000, 100)), function="ReLu")
    assert ls.profile(layer, CPUS, budget=0).table.peak_bytes.tolist() == [800_000] * 2


def test_the_host_and_the_threads_are_recorded_and_put_back():
    before = torch.get_num_threads()
    host = ls.profile(chain_of(2), "CpuAcc", threads=before + 1, budget=0).record.host
    assert (host.threads, torch.get_num_threads()) == (before + 1, before)
    assert host.device and host.versions["torch"] == torch.__version__ and host.versions["layerscope"] == ls.__version__


@pytest.mark.parametrize("wrong", [{"threads": 0}, {"threads": 1.5}, {"budget": -1}, {"budget": np.nan}, {"seed": "x"}])
def test_wrong_settings_are_named(wrong):
    with pytest.raises(ls.LayerscopeError, match=f"^{next(iter(wrong))}: "):
        ls.profile(chain_of(2), **wrong)


def test_the_first_run_stays_out_of_the_median():
    timing = Timing.of(100, [5, 1, 2, 4, 3])
    assert (timing.first, timing.runs, timing.median, timing.spread) == (100, 5, 3, 2)


def test_runs_repeat_until_stable_or_out_of_budget():
    steady, noisy = [1.0] * 10, [1.0, 2.0] * 5
    assert is_settled(steady, spent=0.5, budget=1) and is_settled(noisy, spent=1, budget=1)
    assert not is_settled(noisy, spent=0.5, budget=1)
    assert not is_settled(steady, spent=0.01, budget=1)
    assert not is_settled([1.0], spent=2, budget=1) and is_settled([1.0], spent=3, budget=1)


def test_a_fallback_is_marked_with_its_reason():
    profile = ls.profile(with_fallback(), "CpuAcc", budget=0)
    (row,) = profile.table.query("engine == 'CpuRef'").itertuples()
    assert row.position == 1 and row.note.startswith("refused by CpuAcc: ") and "L2" in row.note
    assert profile.summary.fallbacks[0] == 1 and "1 of 3 layers are refused" in profile.notes[-1]


def test_a_refused_single_layer_has_reasons_and_no_time():
    profile = ls.profile(with_fallback().layers[1], CPUS, budget=0)
    assert profile.table.backend.tolist() == ["CpuRef"] and "L2" in profile.notes[0]


def test_layers_around_one_without_a_kernel_are_timed():
    profile = ls.profile(with_unknown_operator(), CPUS, budget=0)
    assert profile.table.median_ms.notna().tolist() == [True, False, True] * 2
    assert sum("Skipped: CUSTOM 'mystery'" in note for note in profile.notes) == 2


def test_errors_are_left_out_where_they_would_not_fit(monkeypatch):
    monkeypatch.setattr(profiler, "free_host_bytes", lambda: 1)
    profile = ls.profile(chain_of(2), "CpuAcc", budget=0)
    assert profile.table.error.isna().all() and profile.table.median_ms.notna().all() and "memory" in profile.notes[0]


def test_progress_runs_forwards_to_the_end():
    calls = []
    ls.profile(chain_of(4), CPUS, budget=0, progress=lambda *call: calls.append(call))
    done = [call[0] for call in calls]
    assert done == sorted(done) and done[-1] == calls[-1][1]


@pytest.mark.parametrize(
    ("stage", "first_runs", "medians"),
    [("preparing", 0, 0), ("first run", 1, 0), ("repeating", 4, 0), ("errors", 4, 4)],
)
def test_an_interrupt_keeps_what_was_measured(stage, first_runs, medians, tmp_path):
    def interrupt(done, total, label):
        if label == f"CpuAcc: {stage}":
            raise KeyboardInterrupt

    order = CPUS[::-1] if stage == "errors" else CPUS  # The first backend is the one that computes the reference.
    profile = ls.profile(chain_of(4), order, budget=0, progress=interrupt)
    rows = profile.table.query("backend == 'CpuAcc'")
    assert (rows.first_ms.count(), rows.median_ms.count()) == (first_runs, medians)
    assert profile.table.query("backend == 'CpuRef'").median_ms.count() == (0 if stage == "errors" else 4)
    profile.save(tmp_path / "partial.json")
    assert ls.load_profile(tmp_path / "partial.json").notes[0].startswith("Interrupted")


def test_requests_and_records_pickle(profile):
    request = pickle.loads(pickle.dumps(ProfileRequest(ls.load(ls.sample_path("fallback")), ("CpuAcc",), budget=0)))
    assert profiler.measure(request).backends[0].layers
    assert pickle.loads(pickle.dumps(profile.record)) == profile.record


def test_a_saved_profile_loads_equal(profile, tmp_path):
    profile.save(file := tmp_path / "profile.json")
    assert ls.load_profile(file).record == profile.record
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert ls.load_profile(file).record == profile.record


def test_version_1_still_loads():
    saved, profile = json.loads(VERSION_1.read_text()), ls.load_profile(VERSION_1)
    assert saved["version"] == 1 and profile.record.host.versions == saved["host"]["versions"]
    medians = [layer["timing"]["median"] for backend in saved["backends"] for layer in backend["layers"]]
    assert profile.table.median_ms.tolist() == pytest.approx([1e3 * median for median in medians])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade layerscope"),
        ({"format": "layerscope.layer"}, "not a saved profile"),
        ({"host": {}}, "damaged profile. host.device: It is missing"),
        ({"backends": [{"backend": "CpuRef", "whole": {"median": "fast"}}]}, "backends.whole.median: 'fast'"),
        ({"backends": [{"backend": "CpuRef", "whole": {"median": np.nan}}]}, "backends.whole.median: nan"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(change, message, tmp_path):
    (file := tmp_path / "profile.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.load_profile(file)


def test_saving_never_takes_a_models_place(profile, tmp_path):
    (model := tmp_path / "model.tflite").write_text("weights")
    with pytest.raises(ls.LayerscopeError, match="holds a TfLite model"):
        profile.save(model)
    assert model.read_text() == "weights"


@pytest.mark.parametrize("dtype", ["Float32", "QAsymmU8"])
@pytest.mark.parametrize("kind", ["Convolution2d", "ElementwiseBinary", "Activation"])
def test_the_peak_of_memory_holds_a_layers_inputs_and_its_output(kind, dtype):
    """Whichever way its kernel is called, and once only."""
    image = ls.TensorInfo((1, 64, 64, 16), dtype, 0.02)
    weights = image.replace(shape=(128, 3, 3, 16), offset=128 * (dtype != "Float32"), constant=True)
    layer = {
        "Convolution2d": ls.Convolution2d(image, weights, output=image.replace(shape=None), data_layout="NHWC"),
        "ElementwiseBinary": ls.ElementwiseBinary(image, image, output=image, operation="Add"),
        "Activation": ls.Activation(image, output=image, function="HardSwish"),
    }[kind]
    (summary,) = ls.profile(layer, "CpuAcc", budget=0, errors=False, progress=False).summary.itertuples()
    least = sum(info.nbytes for info in layer.sources + layer.results if not info.constant)
    is_emulated = dtype != "Float32" and not quint8.is_available()
    assert least <= summary.peak_bytes < (8 if is_emulated else 1.4) * least
