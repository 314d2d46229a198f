"""A scheduler and two workers of 2 GB each: beside one machine, on more lines, and the tasks for a billion lines.

The input is made anew on every run, unless ORDERS_FOLDER names a folder to keep it in.
"""

import logging
import os
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import orders
import psutil
from distributed import Client, LocalCluster
from processes import run_parts, stablegraph
from pyarrow.parquet import write_table

import stablegraph as sg
from stablegraph.cluster import executor, parts, reading

LINES_PER_FILE, ITEMS = 2_000_000, 200_000


@contextmanager
def two_workers():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **options) as local,
        Client(local) as client,
    ):
        yield client


def worker_peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def bytes_sent_and_cpu_seconds():
    """On loopback; and of the scheduler, which is in this process, and the workers."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return np.array(
        [psutil.net_io_counters(pernic=True)["lo"].bytes_sent, sum(sum(p.cpu_times()[:2]) for p in processes)]
    )


def write_orders(scratch, lines):
    folder = Path(os.environ.get("ORDERS_FOLDER", scratch)) / str(lines)
    folder.mkdir(parents=True, exist_ok=True)
    if len(list(folder.iterdir())) < lines // LINES_PER_FILE:
        for number in range(0, lines // LINES_PER_FILE, 5):
            # Every basket's lines are dealt out over five files.
            table = orders.long_tail(5 * LINES_PER_FILE, ITEMS, seed=number)
            for offset in range(5):
                write_table(table.take(np.arange(offset, len(table), 5)), folder / f"{number + offset}.parquet")
    return folder


def learn(folder, model, *options):
    return stablegraph("learn", folder, "--env", "env", "--quiet", "-o", model, *options)


def learn_on_workers(folder, model):
    with two_workers() as client:
        small = model.with_name("small.parquet")
        write_table(orders.long_tail(100_000, 2000), small)
        learn(small, model, "--cluster", client.scheduler.address)  # compiles
        workers, before = set(client.nthreads()), bytes_sent_and_cpu_seconds()
        cost = learn(folder, model, "--cluster", client.scheduler.address)
        sent, cpu_seconds = bytes_sent_and_cpu_seconds() - before
        print(f"cluster: {cost.seconds:.0f} s ({cost.cpu_seconds + cpu_seconds:.0f} s of CPU in all processes)")
        print(f"peak memory: client {cost.megabytes:,.0f} MB, workers {max(client.run(worker_peak).values()):,.0f} MB")
        print(f"sent between processes: {sent / 1e9:.2f} GB")
        print(f"workers restarted: {len(workers - set(client.nthreads()))}", flush=True)
    return cost


def fifty_million(scratch):
    folder = write_orders(scratch, 50_000_000)
    spread = learn_on_workers(folder, scratch / "spread.sg")
    single = learn(folder, scratch / "single.sg")
    print(f"one machine: {single}\nthe cluster takes {spread.seconds / single.seconds:.2f} times as long")
    single_links, spread_links = (sg.load(scratch / name).to_scipy() for name in ("single.sg", "spread.sg"))
    one_sided = ((single_links != 0) != (spread_links != 0)).nnz // 2
    print(f"{single_links.nnz // 2:,} links, {one_sided} of them in one graph only")
    print(f"largest difference in weight: {abs(single_links - spread_links).max():.1e}")


def two_hundred_million(scratch):
    learn_on_workers(write_orders(scratch, 200_000_000), scratch / "spread.sg")


def tasks(scratch):
    """The real plan for so many lines, run on 1 in 10,000 of them with pieces, shards and blocks as much smaller."""
    scale, file = 10_000, scratch / "orders.parquet"
    with (
        two_workers() as client,
        warnings.catch_warnings(action="ignore"),
        patch.object(parts, "_SMALL_FILE_BYTES", 0),
        patch.object(parts, "_ROWS_PER_PIECE", parts._ROWS_PER_PIECE // scale),
        patch.object(reading, "_LINES_PER_SHARD", reading._LINES_PER_SHARD // scale),
        patch.object(executor, "_MOST_LINES_PER_BLOCK", 4e9 / executor._MEMORY_PER_LINE / scale),  # workers of 4 GB
    ):
        for lines in (250_000_000, 500_000_000, 1_000_000_000):
            write_table(orders.long_tail(lines // scale, ITEMS), file, row_group_size=LINES_PER_FILE // scale)
            before = client.cluster.scheduler.n_tasks
            sg.learn_on_cluster(client, file, env="env")
            count = client.cluster.scheduler.n_tasks - before
            print(f"{lines:>13,} lines: {count:,} tasks, {count / lines * 1e6:.1f} for each million", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, fifty_million, two_hundred_million, tasks)
