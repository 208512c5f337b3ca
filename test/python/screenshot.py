"""Usage: screenshot.py OUT.png [HISTORY]. Takes the README's picture of the page; scripts/screenshot runs it."""

import io
import sys

from PIL import Image
from playwright.sync_api import expect
from serving_support import Served, open_browser

PROMPT = "A linear layer with a bias and GELU, in float16"


def take(page, has_history):
    expect(page.locator("#machine")).to_contain_text("No model")
    if has_history:
        page.locator("#history .open").last.click()
        page.locator("#reuse").click()
    else:
        page.locator("[name=prompt]").fill(PROMPT)
    page.locator("#search").click()
    page.locator(".hit").first.wait_for()
    if not has_history:
        page.get_by_role("button", name="Use").first.click()
        page.locator("#confirm").click()
    expect(page.locator("#state")).to_have_text("done")
    page.get_by_role("tab", name="Schedule").click()
    expect(page.locator("#stage")).to_contain_text("transform.kgen")
    page.mouse.move(0, 0)
    # The header and the choice of a device are this machine's, which need not be the run's.
    result = page.locator("#result").bounding_box()
    return page.screenshot(clip=dict(x=0, y=result["y"] - 12, width=1360, height=result["height"] + 24))


def main(out, history=None):
    expect.set_options(timeout=600_000)
    with Served("--records=none", history=history or "none") as served, open_browser() as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 1400}, device_scale_factor=1.5)
        page.goto(served.url)
        picture = Image.open(io.BytesIO(take(page, history is not None)))
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(out, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
