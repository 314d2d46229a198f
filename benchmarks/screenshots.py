"""Remake the pictures of reports in docs/images. Needs Playwright, Pillow, and chromium on PATH."""

import shutil
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright
from processes import DATA

import stablegraph as sg

ROOT = Path(__file__).resolve().parents[1]
WIDE, NARROW = 1440, 980


def pictures():
    """Each picture's name, subject and width, and the first and last element in it."""
    columns = {"basket": "InvoiceNo", "item": "StockCode", "quantity": "Quantity", "label": "Description"}
    baskets = sg.read_baskets(DATA / "online_retail.csv.gz", env="InvoiceDate:month", **columns)
    shop = sg.learn(baskets)
    senate = sg.bridge(DATA / "senate109" / "table.csv", DATA / "senate109" / "groups.csv", links=24)
    yield "report-retail", shop, WIDE, "body", "#network"
    yield "report-retail-doubts", shop, WIDE, "#doubts", "#doubts tbody tr:nth-child(8)"
    yield "report-senate", senate, WIDE, "body", "#path"
    yield "scorecard", sg.evaluate(baskets), NARROW, "body", "#environments"


def main():
    with TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for name, subject, width, first, last in pictures():
            report = Path(folder) / f"{name}.html"
            sg.write_report(subject, report)
            page = browser.new_page(viewport={"width": width, "height": 1000}, device_scale_factor=1.5)
            page.goto(report.as_uri())
            if isinstance(subject, sg.Graph):
                page.wait_for_selector("#evidence h2")
            top, bottom = (page.locator(selector).first.bounding_box() for selector in (first, last))
            margins = {"x": max(top["x"] - 16, 0), "width": min(top["width"] + 32, width)}
            clip = top | margins | {"height": bottom["y"] + bottom["height"] - top["y"] + 4}
            picture = Image.open(BytesIO(page.screenshot(clip=clip, full_page=True))).convert("RGB")
            target = ROOT / "docs" / "images" / f"{name}.png"
            picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(target, optimize=True)
            print(f"{target.name}, from a page of {report.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
