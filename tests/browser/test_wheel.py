"""A newcomer's first two days, on the installed wheel and in the notebook that it ships."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import layerscope as ls
from tests.browser.lab import browsing, serving

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    site, checkout = folder / "site", Path(__file__).parents[2]
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, checkout], check=True)
    (wheel,) = folder.glob("*.whl")
    install = ["install", "--no-deps", "--no-index", "--no-compile", "--target", site, wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return site


def test_lab_starts_twice_with_no_key_pressed_and_runs_no_cell_of_the_users(site, tmp_path):
    with serving(tmp_path, PYTHONPATH=str(site)) as address, browsing(address) as lab:
        for path in lab.ask("[ls.__file__, ls.layers.__file__, str(ls.sample_path('fallback'))]"):
            assert Path(path).is_relative_to(site)
        build_a_layer_read_why_it_is_refused_and_time_it(lab)
        open_a_model_see_its_matrix_and_profile_it(lab)
        lab.command("docmanager:save")
        assert lab.faults == []

    file = tmp_path / "notebooks" / "workbench.ipynb"
    notebook = json.loads(file.read_text())
    assert "widget-view" in str(notebook["cells"][0]["outputs"])
    changed = notebook["cells"][0] | {"id": "changed", "outputs": []}
    notebook["cells"].append(changed | {"source": ["open('ran', 'w')\n", *changed["source"]]})
    file.write_text(json.dumps(notebook))

    with serving(tmp_path, ls.sample_path("fallback"), PYTHONPATH=str(site)) as address, browsing(address) as lab:
        expect(lab.find(".ls-verdict")).to_contain_text("fallback.tflite")
        expect(lab.page.get_by_text("Error displaying widget")).to_have_count(0)
        lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        expect(lab.find(".ls-ended")).to_contain_text("The kernel has restarted")
        expect(lab.find(".ls-verdict")).to_have_count(0)
        lab.button("Open it again").click()
        expect(lab.find(".ls-verdict")).to_contain_text("fallback.tflite")
        assert lab.faults == [] and not (file.parent / "ran").exists()


def build_a_layer_read_why_it_is_refused_and_time_it(lab):
    lab.tab("Layer builder")
    lab.field("Layer type").select_option("Pooling2d")
    lab.field("pool_type").select_option("L2")
    lab.field("input dtype").select_option("QAsymmS8")
    expect(lab.find(".ls-card", "CpuAcc")).to_contain_text("unsupported")
    expect(lab.find(".ls-card", "CpuAcc")).to_contain_text("L2 pooling")
    lab.field("input dtype").select_option("Float32")
    lab.field("input shape").fill("1x16x16x8")
    expect(lab.field("output shape")).to_have_attribute("placeholder", re.compile("×8$"))
    expect(lab.find(".ls-chip", "native")).to_have_count(3)
    lab.button("Run and time").click()
    expect(lab.find(".ls-card", "CpuAcc").locator(".ls-time")).to_contain_text("ms")
    expect(lab.view).to_contain_text("not of Arm NN on a device")


def open_a_model_see_its_matrix_and_profile_it(lab):
    lab.tab("Model")
    lab.field("Sample").select_option("classifier_int8")
    expect(lab.find(".ls-verdict")).to_contain_text("runs wholly on CpuAcc")
    expect(lab.view.get_by_role("gridcell", name="CpuAcc: native").first).to_be_visible()
    lab.tab("Profile")
    lab.enter("Seconds each", 0.1)
    lab.button("Run profile").click()
    expect(lab.find(".ls-plot")).to_be_visible()
    expect(lab.view.get_by_role("gridcell", name="GpuAcc: native").first).to_be_visible()
    has_gpu = lab.ask("bool(bench.profile_view.profile.record.backends[-1].layers)")
    expect(lab.find(".ls-card", "GpuAcc")).to_contain_text("ms" if has_gpu else "no GPU")
    assert lab.ask("bool(bench.profile_view.table.query('backend == \"CpuAcc\"').median_ms.sum() > 0)")
