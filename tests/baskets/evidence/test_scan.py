import subprocess
import sys

import numpy as np
import pytest

import stablegraph as sg
from stablegraph.baskets.evidence import scan, verdicts
from stablegraph.baskets.evidence.pair_test import Buyers, habit, pair_test
from stablegraph.runtime.threads import thread_limit
from tests.sample_baskets import baskets_of, lines_of, random_shop, signed_links


def test_the_scan_gives_the_p_value_of_the_table_counted_by_hand(monkeypatch):
    random, people, total = np.random.default_rng(0), 150, 3000
    customer, environment = random.integers(people, size=total), np.arange(total) % 3
    tastes = random.normal(0, 0.7, (people, 12))[customer] + np.outer(random.normal(size=total), [2, 2, -2, *[0] * 9])
    matrix = np.argsort(np.argsort(tastes + random.gumbel(size=tastes.shape))) >= 9  # three items in every basket
    lines = lines_of(matrix, environment).to_pandas()
    seen, judge = [], verdicts.judge
    monkeypatch.setattr(verdicts, "judge", lambda results, *rest: seen.append(results) or judge(results, *rest))
    graph = sg.learn(lines.assign(customer=customer[lines.basket]), sg.Cosine(), env="env", customer="customer")

    concentration = ((np.bincount(customer) / total) ** 2).sum()
    bought = np.array([np.bincount(customer[column], minlength=people) for column in matrix.T])
    top_shares = (bought.max(axis=1) - 1) / bought.sum(axis=1)
    habits = habit(bought.sum(axis=1), (bought * (bought - 1)).sum(axis=1), concentration, total)
    sales = np.array([np.bincount(environment[column]) for column in matrix.T])
    for result in seen[0]:
        pair = list(divmod(result["pair"], 12))
        both = matrix[:, pair].all(axis=1)
        counts = np.bincount(customer[both], minlength=people)
        top = both & (counts[customer] == counts.max())
        repeats = np.bincount(environment[top], minlength=3) / top.sum() * (counts.max() - 1)
        expected = graph.explain(*(f"i{item:03}" for item in pair)).table["chance"]
        cells = zip(range(3), [3] * 3, np.bincount(environment[both], minlength=3), expected, repeats, strict=True)
        others = np.sort(counts)[:-1]
        buyers = Buyers((others * (others - 1)).sum(), concentration, tuple(top_shares[pair]), tuple(habits[pair]))
        by_hand = pair_test(cells, plain_expected=sales[pair].prod(axis=0).sum() / 1000, buyers=buyers)
        assert result["p_value"] == pytest.approx(by_hand.p_value, rel=1e-3, abs=0)
    assert set(seen[0]["direction"][seen[0]["p_value"] < 0.01]) == {1, -1}


@pytest.fixture
def started(monkeypatch):
    """Pretends to be a first run, in which the second process never finishes. Gives the processes that start."""
    processes, start = [], subprocess.Popen

    def hanging(command, **options):
        processes.append(start([sys.executable, "-c", "import time; time.sleep(60)"], **options))
        return processes[-1]

    monkeypatch.setattr(scan, "awaits_compiling", lambda kernel: True)
    monkeypatch.setattr(subprocess, "Popen", hanging)
    return processes


def test_the_second_process_compiles_the_very_kernel_that_learning_needs():
    sg.learn(baskets_of(*random_shop(0)))
    needed = list(scan._scan_block.signatures)
    scan._scan_one_item()
    assert scan._scan_block.signatures == needed


def test_the_second_process_runs_to_its_end(monkeypatch):
    sg.learn(baskets_of(*random_shop(0)))
    monkeypatch.setattr(scan, "awaits_compiling", lambda kernel: True)
    with thread_limit(2):
        assert scan._start_compiling().wait() == 0


def test_the_second_process_does_not_outlive_a_failed_step(started):
    with pytest.raises(KeyError), thread_limit(2), scan.compiling_ahead():
        raise KeyError
    assert started[0].returncode is not None


def test_a_second_process_that_hangs_costs_only_time(started, monkeypatch):
    monkeypatch.setattr(scan, "_MOST_COMPILING_SECONDS", 0.05)
    assert signed_links(sg.learn(baskets_of(*random_shop(0)), threads=2))
    assert started[0].returncode is not None


@pytest.mark.parametrize("program", ["missing", "not executable", "failing"])
def test_a_second_process_that_cannot_run_costs_only_time(program, monkeypatch, tmp_path):
    baskets = baskets_of(*random_shop(0))
    expected = signed_links(sg.learn(baskets))
    (tmp_path / "not executable").touch()
    (tmp_path / "failing").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "failing").chmod(0o755)
    monkeypatch.setattr(scan, "awaits_compiling", lambda kernel: True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / program))
    assert signed_links(sg.learn(baskets, threads=2)) == expected
