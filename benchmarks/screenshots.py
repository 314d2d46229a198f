"""Remake the pictures of reports and figures in docs/images. Needs Playwright, Pillow, and chromium on PATH."""

import shutil
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright
from processes import DATA

import stablegraph as sg

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
WIDE = 980
NARROW = 620
SCALE = 1.25


def retail():
    """The model of the tutorial."""
    return sg.learn(
        DATA / "online_retail.csv.gz",
        basket="InvoiceNo",
        item="StockCode",
        env="InvoiceDate:month",
        customer="CustomerID",
        quantity="Quantity",
        label="Description",
        exclude=["POST", "DOT", "M", "C2"],
    )


def screenshot(browser, subject, last, address="", width=WIDE):
    """The subject's report, down to the end of the element `last`."""
    with TemporaryDirectory() as folder:
        report = Path(folder) / "report.html"
        sg.write_report(subject, report)
        page = browser.new_page(viewport={"width": width, "height": 1000}, device_scale_factor=SCALE)
        page.goto(report.as_uri() + address)
        if address:
            page.wait_for_selector("#views a")
        box = page.locator(last).first.bounding_box()
        clip = {"x": 0, "y": 0, "width": width, "height": box["y"] + box["height"] + 6}
        return Image.open(BytesIO(page.screenshot(clip=clip, full_page=True)))


def side_by_side(left, right):
    """The right picture is cut to the height of the left."""
    both = Image.new("RGB", (left.width + right.width, left.height), "white")
    both.paste(left)
    both.paste(right, (left.width, 0))
    return both


def keep(picture, name):
    small = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(IMAGES / f"{name}.png", optimize=True)


def main():
    shop = retail()
    mood = sg.bridge(DATA / "mood" / "table.csv", DATA / "mood" / "groups.csv", within=True)
    scorecard = sg.evaluate(DATA / "groceries.csv")
    figure = BytesIO()
    shop.plot("22699").savefig(figure, dpi=130)
    keep(Image.open(figure), "plot-links")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        overview = screenshot(browser, shop, "#surges", "#")
        pair = screenshot(browser, shop, "#view table", "#node?id=22423&with=22699", NARROW)
        keep(side_by_side(overview, pair), "report-retail")
        keep(screenshot(browser, mood, "#network", "#"), "report-mood")
        keep(screenshot(browser, scorecard, "#summary"), "scorecard")


if __name__ == "__main__":
    main()
