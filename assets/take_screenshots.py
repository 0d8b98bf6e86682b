"""Takes the pictures in assets/screenshots, in a window 1280 pixels wide: `python -m assets.take_screenshots`."""

import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from tests.browser.lab import Lab, browsing, serving

FOLDER = Path(__file__).parent / "screenshots"
MARGIN = 16


def save(lab: Lab, name: str, last: str) -> None:
    """The workbench from its top down to the element that `last` selects, in 256 colours."""
    lab.page.mouse.move(0, 0)
    view, end = lab.view.bounding_box(), lab.find(last).last.bounding_box()
    clip = view | {"height": end["y"] + end["height"] - view["y"]}
    shot = Image.open(io.BytesIO(lab.page.screenshot(clip=clip))).convert("RGB")
    framed = Image.new("RGB", (shot.width + 2 * MARGIN, shot.height + 2 * MARGIN), shot.getpixel((shot.width // 5, 1)))
    framed.paste(shot, (MARGIN, MARGIN))
    framed.quantize(dither=Image.Dither.NONE).save(FOLDER / f"{name}.png", optimize=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as address, browsing(address, 2000) as lab:
        lab.command("application:toggle-left-area")
        lab.show("ls.workbench(ls.sample_path('fallback'))")
        lab.find("[data-node='2']").click()
        expect(lab.find(".ls-details")).to_contain_text("grouped")
        save(lab, "workbench", ".ls-details .ls-card:nth-child(2)")

        lab.tab("Problems")
        expect(lab.button("Apply")).to_be_visible()
        save(lab, "fixes", ".ls-halves")

        lab.tab("Support matrix")
        lab.find("[data-row='3'] [data-column='4']").click()
        expect(lab.button("Open in builder")).to_be_visible()
        save(lab, "matrix", ".ls-key")

        lab.command("apputils:change-theme", theme="JupyterLab Dark")
        expect(lab.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
        expect(lab.page.locator("#jupyterlab-splash")).to_have_count(0)
        lab.tab("Layer builder")
        lab.field("Preset").select_option("MobileNetV2: softmax, int8")
        lab.field("output scale").fill("0.01")
        expect(lab.button("Find fixes for CpuAcc")).to_be_visible()
        save(lab, "builder", ".ls-code")


if __name__ == "__main__":
    main()
