"""The examples of the README and the docs run as written, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support import DATA, need, need_module

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("ignore::stablegraph.InputWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, run, tmp_path, monkeypatch):
    code = "".join(block for _, block in examples(page))
    if "../shared/data" in code:
        need(DATA.exists(), "the public data sets are not in ../shared/data")
    if "sgl" in code.lower():
        need_module("torch")
    (tmp_path / "shared").symlink_to(DATA.parent)
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")
    names = {}
    for language, block in examples(page):
        if language == "python":
            exec(block, names)
            continue
        for line in filter(None, block.replace("\\\n", " ").splitlines()):
            program, *arguments = shlex.split(line, comments=True)
            assert program == "stablegraph", "commands that can't run here belong in a text block"
            done = run(*arguments)
            assert done.code == 0, f"{line}\n{done.err}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
