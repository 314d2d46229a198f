"""The examples of the README and the docs run as written, print what is shown, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support import DATA, need, need_module

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page, languages="sh|python"):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def same(shown, printed):
    """Another processor may round a decimal otherwise."""
    if all(re.fullmatch(r"-?\d+\.\d+(e-\d+)?", word) for word in (shown, printed)):
        return float(shown) == pytest.approx(float(printed), rel=0.002, abs=0)
    return shown == printed


def abridges(shown, printed):
    """Whether the line has only words of the printed one, in their order."""
    words = iter(printed.split())
    return all(any(same(word, each) for each in words) for word in shown.split() if word != "…")


@pytest.mark.filterwarnings("ignore::stablegraph.InputWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_examples_run(page, run, tmp_path, monkeypatch):
    code = "".join(block for _, block in examples(page))
    if "../shared/data" in code:
        need(DATA.exists(), "the public data sets are not in ../shared/data")
    if "sgl" in code.lower():
        need_module("torch")
    (tmp_path / "shared").symlink_to(DATA.parent)
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")
    monkeypatch.setenv("COLUMNS", "100")
    names, printed = {}, []
    for language, block in examples(page):
        if language == "python":
            exec(block, names)
            continue
        for line in filter(None, block.replace("\\\n", " ").splitlines()):
            program, *arguments = shlex.split(line, comments=True)
            assert program == "stablegraph", "commands that can't run here belong in a text block"
            done = run(*arguments)
            assert done.code == 0, f"{line}\n{done.err}"
            printed += (done.out + done.err).splitlines()
    shown = [line for _, block in examples(page, "output") for line in block.splitlines()]
    assert [line for line in shown if not any(abridges(line, each) for each in printed)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
