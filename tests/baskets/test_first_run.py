import subprocess
import sys

import pytest

import stablegraph as sg
from stablegraph.baskets import first_run
from stablegraph.runtime.threads import thread_limit
from tests.promotions import Shop
from tests.sample_baskets import baskets_of, random_shop, signed_links


@pytest.fixture
def started(monkeypatch):
    """Pretends to be a first run, in which the second process never finishes. Gives the processes that start."""
    processes, start = [], subprocess.Popen

    def hanging(command, **options):
        processes.append(start([sys.executable, "-c", "import time; time.sleep(60)"], **options))
        return processes[-1]

    monkeypatch.setattr(first_run, "awaits_compiling", lambda kernel: True)
    monkeypatch.setattr(subprocess, "Popen", hanging)
    return processes


@pytest.fixture(scope="module")
def learned():
    shop = Shop(weeks=2)
    shop.add((0, 1, 2), shop.some(0.05))
    shop.learn("store", time="time")


@pytest.mark.parametrize("run", first_run.KERNELS)
def test_another_process_compiles_the_very_kernel_that_learning_needs(learned, run):
    needed = list(first_run.KERNELS[run].signatures)
    run()
    assert first_run.KERNELS[run].signatures == needed


def test_there_is_a_process_for_each_spare_thread_and_it_runs_to_its_end(learned, monkeypatch):
    monkeypatch.setattr(first_run, "thread_count", lambda: 3)
    assert [process.wait() for process in first_run._start_compiling(list(first_run.KERNELS))] == [0, 0]


def test_the_second_process_does_not_outlive_a_failed_step(started):
    with pytest.raises(KeyError), thread_limit(2), first_run.compiling_ahead(timed=False):
        raise KeyError
    assert started[0].returncode is not None


def test_a_second_process_that_hangs_costs_only_time(started, monkeypatch):
    monkeypatch.setattr(first_run, "_MOST_COMPILING_SECONDS", 0.05)
    assert signed_links(sg.learn(baskets_of(*random_shop(0)), threads=2))
    assert started[0].returncode is not None


@pytest.mark.parametrize("program", ["missing", "not executable", "failing"])
def test_a_second_process_that_cannot_run_costs_only_time(program, monkeypatch, tmp_path):
    baskets = baskets_of(*random_shop(0))
    expected = signed_links(sg.learn(baskets))
    (tmp_path / "not executable").touch()
    (tmp_path / "failing").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "failing").chmod(0o755)
    monkeypatch.setattr(first_run, "awaits_compiling", lambda kernel: True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / program))
    assert signed_links(sg.learn(baskets, threads=2)) == expected


def test_a_later_run_loads_its_kernels_without_scipy(learned):
    code = (
        "import sys, stablegraph as sg; from stablegraph.baskets import first_run; "
        "[run() for run in first_run.KERNELS]; sg.learn([['tea', 'jam'], ['tea', 'milk']], layout='list'); "
        "sys.exit(' '.join({'scipy.linalg', 'scipy.sparse'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
