"""50 million lines on a scheduler and two workers of 2 GB each, beside the same run on one machine."""

import logging
from pathlib import Path

import numpy as np
import orders
import psutil
from distributed import Client, LocalCluster
from processes import run_parts, stablegraph
from pyarrow.parquet import write_table

import stablegraph as sg

FILES, LINES_PER_FILE, ITEMS = 25, 2_000_000, 200_000


def worker_peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def fifty_million(scratch):
    folder = scratch / "orders"
    folder.mkdir()
    for number in range(0, FILES, 5):
        # Every basket's lines are dealt out over five files.
        lines = orders.long_tail(5 * LINES_PER_FILE, ITEMS, seed=number)
        for offset in range(5):
            write_table(lines.take(np.arange(offset, len(lines), 5)), folder / f"{number + offset}.parquet")
    sg.learn(orders.retail())  # compiles
    learn = "learn", folder, "--env", "env", "--quiet", "-o"
    single = stablegraph(*learn, scratch / "single.sg")
    print(f"one machine: {single}", flush=True)

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **options) as local,
        Client(local) as client,
    ):
        workers, before = set(client.nthreads()), loopback_bytes()
        spread = stablegraph(*learn, scratch / "spread.sg", "--cluster", local.scheduler_address)
        print(f"cluster: {spread.seconds:.0f} s, {spread.seconds / single.seconds:.1f} times as long")
        print(
            f"peak memory: client {spread.megabytes:,.0f} MB, workers {max(client.run(worker_peak).values()):,.0f} MB"
        )
        print(f"sent between processes: {(loopback_bytes() - before) / 1e9:.2f} GB")
        print(f"workers restarted: {len(workers - set(client.nthreads()))}")
    single_links, spread_links = (sg.load(scratch / name).to_scipy() for name in ("single.sg", "spread.sg"))
    one_sided = ((single_links != 0) != (spread_links != 0)).nnz // 2
    print(f"{single_links.nnz // 2:,} links, {one_sided} of them in one graph only")
    print(f"largest difference in weight: {abs(single_links - spread_links).max():.1e}")


if __name__ == "__main__":
    run_parts(__doc__, fifty_million)
