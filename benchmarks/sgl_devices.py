"""sgl on all of Online Retail, on the processor and on a GPU."""

import time

import orders
import torch
from processes import run_parts

import stablegraph as sg

TOP = 1000


def timed(baskets, device):
    sg.SGL(steps=2, device=device).train(baskets)  # compiles, and starts the device
    start = time.perf_counter()
    graph = sg.SGL(device=device).train(baskets).graph
    seconds = time.perf_counter() - start
    print(f"{device}: {seconds:.1f} s. {graph.account.notes[-1]}", flush=True)
    links = graph.links().to_pandas().nlargest(TOP, "weight")
    return seconds, set(zip(links.source, links.target, strict=True))


def devices(scratch):
    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None
    baskets = orders.retail()
    seconds, links = timed(baskets, "cpu")
    if device is None:
        print(f"There is no GPU here that torch {torch.__version__} can use, so only the processor was measured.")
        return
    its_seconds, its_links = timed(baskets, device)
    name = torch.cuda.get_device_name() if device == "cuda" else "Apple's GPU"
    print(f"{name} is {seconds / its_seconds:.1f} times as fast as the processor")
    print(f"{len(links & its_links):,} of the top {TOP:,} links are the same")


if __name__ == "__main__":
    run_parts(__doc__, devices)
