import pytest
from playwright.sync_api import expect

import layerscope as ls
from tests.browser.lab import chromium

pytestmark = pytest.mark.browser


def test_the_report_opens_offline_with_its_plots_and_reasons(tmp_path):
    report, requests = tmp_path / "report.html", []
    ls.html_report(ls.sample_path("fallback"), report, profiles=ls.read_armnn_profile(ls.sample_path("fallback.log")))
    with chromium() as browser:
        page = browser.new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        expect(page.locator("#plan")).to_contain_text("falls back to CpuRef")
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        cell = page.locator("td.unsupported").first
        cell.locator("summary").click()
        expect(cell.get_by_text("grouped convolution")).to_be_visible()
    assert widths and all(widths)
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
