"""A real scheduler and two workers, as separate processes on loopback."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest
from distributed import Client

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask_process(folder, *arguments):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def start_worker(tmp_path_factory):
    """Yields a function that starts a worker. It has the scheduler's `address`, and the `processes` by their ids."""
    folder = tmp_path_factory.mktemp("dask")
    with dask_process(folder, "scheduler", "--port", 0, "--scheduler-file", "scheduler.json"), ExitStack() as stack:
        for _ in range(600):
            try:
                address = json.loads((folder / "scheduler.json").read_text())["address"]
                break
            except (OSError, ValueError):
                time.sleep(0.1)

        def start():
            options = "--nthreads", 1, "--no-nanny", "--local-directory", folder
            process = stack.enter_context(dask_process(folder, "worker", address, *options))
            start.processes[process.pid] = process

        start.address, start.processes = address, {}
        yield start


@pytest.fixture(scope="module")
def client(start_worker):
    start_worker()
    start_worker()
    with Client(start_worker.address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        yield client
