import subprocess
import sys

import pytest

import stablegraph as sg
from stablegraph.baskets.evidence import scan
from stablegraph.runtime.threads import thread_limit
from tests.sample_baskets import baskets_of, random_shop, signed_links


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
