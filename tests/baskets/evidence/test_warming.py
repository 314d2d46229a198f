import subprocess

import pytest

import stablegraph as sg
from stablegraph.baskets.evidence import scan, warming
from stablegraph.runtime.threads import thread_limit
from tests.sample_baskets import baskets_of, random_shop


def test_the_second_process_compiles_the_very_kernel_that_learning_needs():
    sg.learn(baskets_of(*random_shop(0)))
    needed = list(scan.test_block.signatures)
    warming._test_one_item()
    assert scan.test_block.signatures == needed


@pytest.mark.parametrize("fails", [False, True])
def test_the_second_process_never_outlives_the_step(monkeypatch, fails):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(warming, "awaits_compiling", lambda kernel: True)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **named: started.append(start(*given, **named)) or started[0]
    )
    try:
        with thread_limit(2), warming.compiling_the_test():
            if fails:
                raise KeyError
    except KeyError:
        pass
    assert started[0].returncode is not None
    assert (started[0].returncode != 0) == fails
