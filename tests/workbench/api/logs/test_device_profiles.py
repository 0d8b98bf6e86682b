import io
import json
import random
import re
import shlex
import warnings

import pandas as pd
import pytest

import layerscope as ls
from layerscope.cli import main
from tests.workbench.api.logs.printer import document, event, measurement

MODEL, LOG = ls.sample_path("fallback"), ls.sample_path("fallback.log")
TEXT = LOG.read_text()


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / LOG.name).write_bytes(text.encode(encoding))
        return ls.read_armnn_profile(tmp_path / LOG.name)

    return read


def conv(microseconds, *children, name="Conv2D:0:0", backend="Neon"):
    return event(f"{name}_{backend}Convolution2dWorkload_Execute", microseconds, *children)


def test_a_real_profile_gives_our_own_table_with_the_first_run_apart_and_cpuref_marked():
    profile = ls.read_armnn_profile(LOG, device="Pi 5")
    (slow,) = profile.table[profile.table.engine == "CpuRef"].itertuples()
    printed = re.search(r'RefConvolution2dWorkload_Execute.*?"Wall clock time_.*?(\[.*?\])', TEXT, re.DOTALL)[1]
    first, *rest = json.loads(printed)
    assert (slow.layer, slow.operator, slow.dtype) == ("Convolution2d", 1, "Float32")
    assert (slow.first_ms, slow.median_ms) == pytest.approx((first / 1e3, sorted(rest)[1] / 1e3))
    assert "Pi 5" in profile.caption and "CpuRef" in slow.note
    assert list(profile.table) == list(ls.profile(ls.Softmax.sample(), "CpuRef", budget=0.01).table)
    for figure in (profile.plot_layers(), profile.plot_types()):
        figure.savefig(io.BytesIO())


def with_log_lines(text):
    return "".join(
        f"{line}\n" + "Info: Execution time: 1.5 ms\n" * (n % 50 == 0) for n, line in enumerate(text.split("\n"))
    )


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: text.replace("\n", "\r\r\n"), "utf-8"),
        (lambda text: text.replace("\n", "\r\n"), "utf-16"),
        (with_log_lines, "utf-8"),
        (lambda text: re.sub(r"(?m)^", "03-14 10:22:01.123  4242  4242 I ArmnnDriver: ", text), "utf-8"),
        (lambda text: text + text, "utf-8"),
    ],
    ids=["windows", "adb", "powershell", "log lines", "logcat", "printed twice"],
)
def test_a_log_reads_the_same_however_it_was_saved(read, change, encoding):
    pd.testing.assert_frame_equal(read(change(TEXT), encoding).table, read(TEXT).table)


def test_without_details_only_types_and_sizes_are_missing(read):
    bare = read(TEXT[: TEXT.index('"Graph"')] + TEXT[TEXT.index('"optimize_measurements') :]).table
    assert bare.median_ms.tolist() == read(TEXT).table.median_ms.tolist()
    assert bare["bytes"].isna().all()


def test_documents_of_one_network_are_pooled_and_those_of_others_kept_apart(read):
    once, again = document([9e3, 1e3], conv([9e3, 1e3])), document([8e3, 3e3], conv([8e3, 3e3]), start=50)
    table = read(once + again + document([7e3], conv([7e3], backend="Ref"), start=99)).table
    assert dict(zip(table.backend, table.first_ms, strict=True)) == pytest.approx({"CpuAcc": 9, "CpuRef": 7})
    assert table.median_ms[0] == 2


def test_opencl_kernels_give_the_time_and_the_copy_does_not_count_it_again(read):
    kernels = [measurement(f"OpenClKernelTimer/{n}: gemm_{n} GWS[8,8,1]", [2000, 1000]) for n in range(2)]
    copy = event("CopyMemGeneric_Execute", [4500, 2500], event("Synchronize buffers", [4000, 2000]))
    table = read(document([5000, 3000], conv([50, 40], *kernels, backend="Cl"), copy)).table
    assert table.median_ms.tolist() == pytest.approx([2, 0.5])
    assert (table.engine[0], table.kernel[0]) == ("GpuAcc", "gemm_0, gemm_1")


def test_a_name_with_quotes_is_read_though_arm_nn_does_not_escape_it(read):
    assert read(document([5], conv([5], name='my "best" layer'))).table.name[0] == "my 'best' layer"


def test_a_cut_off_profile_says_where_it_ends_and_keeps_the_layers_before(read):
    cut = TEXT[: TEXT.index("Measurement", TEXT.index("NeonMeanWorkload_Execute"))]
    with pytest.warns(UserWarning, match=r"cut off: it ends at line [\d,]+, in 'Mean:0:3"):
        profile = read(cut)
    assert set(profile.table.operator.dropna()) == {0, 1, 2}
    assert "as far as the profile goes" in ls.compare_with_device(MODEL, profile).headline


def test_no_cut_or_missing_piece_gives_another_error_than_ours(read):
    rng, outcomes = random.Random(0), set()
    for _ in range(60):
        start = rng.randrange(len(TEXT))
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes.add(bool(str(read(TEXT[:start] + TEXT[start + rng.choice([7, 700, 10**6]) :]))))
        except ls.LayerscopeError:
            outcomes.add(False)
    assert outcomes == {True, False}


@pytest.mark.parametrize(("text", "message"), [("hello", "with -e"), (TEXT[-3000:], "start of the profile is missing")])
def test_a_file_without_a_profile_is_refused(read, text, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        read(text)


def test_the_join_puts_the_hosts_time_beside_the_devices():
    joined = ls.compare_with_device(MODEL, LOG, ls.profile(MODEL, "CpuAcc", budget=0.02))
    table = joined.table.dropna(subset="operator")
    assert not joined.moved
    assert table.operator.tolist() == list(range(6))
    assert (table.device_ms > 0).all() and (table.host_ms > 0).all()
    assert joined.table.device_share.sum() == pytest.approx(1)
    joined.plot().savefig(io.BytesIO())


def test_a_layer_that_ran_elsewhere_than_planned_is_named(read):
    (moved,) = ls.compare_with_device(MODEL, read(TEXT.replace("NeonSoftmax", "RefSoftmax"))).moved
    assert (moved.layer, moved.operator, moved.planned, moved.ran_on) == ("Softmax", 5, "CpuAcc", "CpuRef")


def test_an_lstm_is_joined_though_it_has_no_name(read):
    profile = read(document([5], event("RefUnidirectionalSequenceLstmWorkload_Execute", [5])))
    joined = ls.compare_with_device(ls.UnidirectionalSequenceLstm.sample(), profile, backends="CpuAcc,CpuRef")
    assert [(moved.planned, moved.ran_on) for moved in joined.moved] == [("CpuAcc", "CpuRef")]


def test_another_models_profile_is_refused():
    with pytest.raises(ls.LayerscopeError, match="is not of classifier_float"):
        ls.compare_with_device(ls.sample_path("classifier_float"), LOG)


def test_the_command_for_the_device_quotes_the_path():
    words = shlex.split(ls.execute_network_command("my $(model).tflite", "gpuacc, cpuref", route="delegate"))
    assert words[:5] == ["ExecuteNetwork", "-m", "my $(model).tflite", "-c", "GpuAcc,CpuRef"]
    assert {"-e", "-T", "delegate"} <= set(words)


def test_the_device_command(tmp_path, capsys):
    files = [f"--{kind}={tmp_path / name}" for kind, name in (("csv", "a.csv"), ("plot", "a.svg"), ("trace", "a.json"))]
    assert main(["device", str(LOG), "--model", str(MODEL), *files]) == 0
    assert "every layer ran as planned" in capsys.readouterr().out
    assert len(list(tmp_path.iterdir())) == 3
    assert main(["device", "--model", str(MODEL)]) == 0
    assert capsys.readouterr().out.startswith("ExecuteNetwork -m fallback.tflite")
    assert main(["device"]) == main(["device", str(MODEL)]) == 2
