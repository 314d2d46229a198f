"""Reading a page in a real Chromium. Without one, a module that imports this is skipped."""

import shutil

import pandas as pd

from tests.support import need, need_module

need_module("playwright")
need(shutil.which("chromium"), "chromium is not on PATH")

from playwright.sync_api import expect  # noqa: E402, F401

from tests.report.conftest import DESKTOP, MARKUP, PHONE, TABLET  # noqa: E402, F401


def go(page, address):
    """Returns once the view is drawn."""
    page.evaluate(
        "address => new Promise(done => { onhashchange = () => setTimeout(done); location.hash = address })", address
    )


def column(page, title, inside="#view"):
    at = page.locator(f"{inside} thead th").all_text_contents().index(title)
    return page.locator(f"{inside} tbody tr > :nth-child({at + 1})").all_inner_texts()


def download(page, inside="#view"):
    with page.expect_download() as saved:
        page.locator(inside).get_by_role("button", name="Download").click()
    return pd.read_csv(saved.value.path(), encoding="utf-8-sig")
