"""The demo finds what its simulations planted, and the commands that it prints give its models."""

import re
import shlex

import pytest

from stablegraph.simulate import shop
from stablegraph.simulate.table import TREATED_LINK, table_with_a_treatment


def tables(output):
    """The rows of each printed table, as lists of cells."""
    bodies = re.findall(r"^─+\n(.*?)\n\n", output, re.DOTALL | re.MULTILINE)
    return [[re.split(r"\s{2,}", row.strip()) for row in body.splitlines()] for body in bodies]


@pytest.mark.parametrize("seed", [0, 1])
def test_the_demo_finds_what_was_planted(run, tmp_path, seed):
    done = run("demo", "-o", tmp_path, "--seed", seed)
    links, campaigns, answers, basket_changes, bridges, bridge_changes = tables(done.out)
    assert "simulated" in done.out
    assert all(any(set(link[:2]) <= set(errand) for errand in shop.ERRANDS) for link in links)
    assert [(set(row[:2]), row[2]) for row in campaigns] == [(set(shop.BUNDLE), shop.PROMOTING_STORE)]

    plain, cart, page = ({row[column] for row in answers if column < len(row)} for column in (1, 2, 3))
    assert shop.BUNDLE[1] in plain
    assert not cart & {*shop.BUNDLE, *shop.FEATURED}
    assert cart > page == set(shop.ERRANDS[0][1:])

    assert sum(row[-1] == "yes" for row in bridges) == len(table_with_a_treatment(seed).links)
    for found, planted in ((basket_changes, shop.RECIPE), (bridge_changes, TREATED_LINK)):
        [(source, target, first, second, _)] = found
        assert {source, target} == set(planted)
        assert float(second) > 2 * abs(float(first))
    assert {path.name for path in tmp_path.glob("*.html")} == {"demo-shop.html", "demo-table.html"}


def test_the_printed_commands_give_the_same_models(run, tmp_path, monkeypatch):
    folder = tmp_path / "my demo"
    commands = re.findall(r"^ *stablegraph (.*)", run("demo", "-o", folder).out, re.MULTILINE)
    saved = {path: path.read_bytes() for path in folder.glob("*.sg")}
    for path in saved:
        path.unlink()
    monkeypatch.chdir(folder)
    assert [run(*shlex.split(command)).code for command in commands] == [0, 0, 0]
    assert {path: path.read_bytes() for path in folder.glob("*.sg")} == saved
