"""Remake the pictures of reports and figures in docs/images. Needs Playwright, Pillow, and chromium on PATH."""

import shutil
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright
from processes import DATA

import stablegraph as sg

ROOT = Path(__file__).resolve().parents[1]
WIDE, NARROW = 1200, 980


def pictures(shop, baskets):
    """Each picture's name, subject, address and width, and the last element in it."""
    senate = sg.bridge(DATA / "senate109" / "table.csv", DATA / "senate109" / "groups.csv", links=24)
    yield "report-retail", shop, "#", WIDE, ".ring:nth-child(9)"
    yield "report-retail-campaign", shop, "#node?id=21730&with=84406B", NARROW, "#profile"
    yield "report-senate", senate, "#", NARROW, "#network"
    yield "scorecard", sg.evaluate(baskets), "", NARROW, "#environments"


def keep(content, name):
    picture = Image.open(BytesIO(content)).convert("RGB")
    target = ROOT / "docs" / "images" / f"{name}.png"
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(target, optimize=True)
    print(target.name)


def main():
    columns = {"basket": "InvoiceNo", "item": "StockCode", "quantity": "Quantity", "label": "Description"}
    fees = ["POST", "DOT", "M", "C2"]
    baskets = sg.read_baskets(DATA / "online_retail.csv.gz", env="InvoiceDate:month", exclude=fees, **columns)
    shop, figure = sg.learn(baskets), BytesIO()
    shop.plot("22699").savefig(figure, dpi=130)
    keep(figure.getvalue(), "plot-links")
    with TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for name, subject, address, width, last in pictures(shop, baskets):
            report = Path(folder) / f"{name}.html"
            sg.write_report(subject, report)
            page = browser.new_page(viewport={"width": width, "height": 1000}, device_scale_factor=1.5)
            page.goto(report.as_uri() + address)
            if address:
                page.wait_for_selector("#views a")
            bottom = page.locator(last).bounding_box()
            clip = {"x": 0, "y": 0, "width": width, "height": bottom["y"] + bottom["height"] + 6}
            keep(page.screenshot(clip=clip, full_page=True), name)


if __name__ == "__main__":
    main()
