"""Takes the pictures in assets/screenshots, in a window 1366 pixels wide: `python -m assets.take_screenshots`."""

import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

import layerscope as ls
from tests.browser.lab import Lab, browsing, serving

FOLDER = Path(__file__).parent / "screenshots"
MARGIN = 16


def save(lab: Lab, name: str) -> None:
    """Saves the workbench in 256 colours."""
    lab.page.mouse.move(0, 0)
    clip = lab.view.bounding_box()
    shot = Image.open(io.BytesIO(lab.page.screenshot(clip=clip))).convert("RGB")
    framed = Image.new("RGB", (shot.width + 2 * MARGIN, shot.height + 2 * MARGIN), shot.getpixel((shot.width - 1, 1)))
    framed.paste(shot, (MARGIN, MARGIN))
    framed.quantize(dither=Image.Dither.NONE).save(FOLDER / f"{name}.png", optimize=True)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder), ls.sample_path("fallback")) as address,
        browsing(address, height=800) as lab,
    ):
        lab.find("[data-node='2']").click()
        expect(lab.find(".ls-details")).to_contain_text("grouped")
        save(lab, "workbench")

        lab.tab("Problems")
        expect(lab.button("Apply")).to_be_visible()
        save(lab, "fixes")

        lab.tab("Support matrix")
        lab.find("[data-row='4'] [data-column='4']").click()
        expect(lab.button("Open in builder")).to_be_visible()
        save(lab, "matrix")

        lab.command("apputils:change-theme", theme="JupyterLab Dark")
        expect(lab.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
        expect(lab.page.locator("#jupyterlab-splash")).to_have_count(0)
        lab.tab("Layer builder")
        lab.field("Preset").select_option("MobileNetV2: softmax, int8")
        lab.field("output scale").fill("0.01")
        expect(lab.button("Find fixes for CpuAcc")).to_be_visible()
        save(lab, "builder")


if __name__ == "__main__":
    main()
