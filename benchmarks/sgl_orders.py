"""sgl on order data: hit@10 in the last two months, which training never saw, then time and memory.

python benchmarks/sgl_orders.py [speed|accuracy]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import sgl_public
from sgl_protocol import Questions, by_cosine, by_probability, by_recommendation, by_weights, refining_loss
from sgl_tables import bars, header, row

import stablegraph as sg
from stablegraph.core.frame import Frame
from stablegraph.core.threads import thread_limit
from stablegraph.io.export import write_frame
from stablegraph.sgl.graphs import recommending_weights
from stablegraph.sgl.learner import recipe_of
from stablegraph.sgl.training import Training

TOP, QUESTIONS = 10, 20_000


def most_sold(baskets, count):
    return baskets.keep_items(
        np.isin(np.arange(len(baskets.items)), np.argsort(-np.bincount(baskets.members), kind="stable")[:count])
    )


def split(baskets):
    """The earlier months, and questions from the last two about the items that the earlier ones had."""
    months = np.array([int(name.replace("-", "")) for name in baskets.environments.ids])
    late = np.isin(baskets.environment_of, np.argsort(months)[-2:])
    known = baskets.take(~late).matrix().sum(axis=0) > 0
    test = baskets.take(late).keep_items(known)
    return baskets.take(~late).keep_items(known), Questions(test, 0, -(-QUESTIONS // np.sum(test.sizes > 1)))


def hit_rates(baskets, seed):
    earlier, questions = split(baskets)
    learner = sg.SGL(seed=seed)
    training = Training(earlier, recipe_of(learner), "cpu", seed)
    counts = Training(earlier, replace(training.recipe, initial="cooccurrence"), "cpu", seed)

    def as_exported(run):
        weights = recommending_weights(run.stable_graph(), run.average, learner.neighbours)
        return by_weights(weights.to_scipy(len(earlier.items)))

    scorers = {m.name: by_recommendation(sg.learn(earlier, m), TOP) for m in (sg.Cosine(), sg.Stable())}
    scorers["untrained, from co-occurrence"] = as_exported(counts)
    scorers["untrained, from centred graphs"] = as_exported(training)
    start, sets = training.stable_graph(), questions.whole[:: len(questions.hidden) // 1000]
    print(earlier, *training.run())
    losses = (refining_loss(training, graph, sets) for graph in (start, training.stable_graph()))
    print("Equation 7 in the test months: {:.4f} for the untrained graph, {:.4f} for G_S.".format(*losses), flush=True)
    embeddings = training.embeddings(training.stable_graph())
    scorers["sgl"] = as_exported(training)
    scorers["sgl's P(item given set)"] = by_probability(training, embeddings)
    scorers["cosine of sgl's embeddings"] = by_cosine(embeddings)
    return {name: 100 * questions.hits(score, TOP).mean() for name, score in scorers.items()}


def retail_cases(data):
    retail = sgl_public.retail(data)
    return {"Online Retail, top 1,000": most_sold(retail, 1000), "Online Retail": retail}


def accuracy(options):
    journey = sg.read_baskets(options.data / "complete_journey.csv.gz", env="month")
    with thread_limit(1):
        cases = {**retail_cases(options.data), "Complete Journey": journey}
        rates = {name: hit_rates(baskets, options.seed) for name, baskets in cases.items()}
    header("hit@10 in percent", list(rates))
    for method in rates["Online Retail"]:
        row(method, {}, *(f"{case[method]:.1f}" for case in rates.values()))
    ratios = {name: case["sgl"] / case["cosine"] for name, case in rates.items()}
    return bars({f"{name}: at least 0.9 of cosine ({ratio:.2f})": ratio >= 0.9 for name, ratio in ratios.items()})


def measured(*arguments):
    """The seconds, CPU seconds and peak GB of one command. The peak is read as Linux reports it."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "stablegraph", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"stablegraph {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def speed(options):
    checks = {}
    header("The whole command, on one thread", ["items", "seconds", "CPU seconds", "peak GB", "times cosine's CPU"])
    with tempfile.TemporaryDirectory() as folder:
        lines, model = Path(folder, "lines.csv"), Path(folder, "model.sg")
        for (name, baskets), limit in zip(retail_cases(options.data).items(), (180, 600), strict=True):
            basket = np.repeat(np.arange(len(baskets)), baskets.sizes)
            write_frame(
                Frame({"basket": basket, "item": baskets.members, "env": baskets.environment_of[basket]}), lines
            )
            learn = "learn", lines, "--env", "env", "--threads", 1, "--quiet", "-o", model, "--method"
            peer = min(measured(*learn, "cosine")[1] for _ in range(2))  # the first run may compile
            seconds, cpu, peak = measured(*learn, "sgl")
            cells = f"{len(baskets.items):,}", f"{seconds:.0f}", f"{cpu:.0f}", f"{peak:.2f}", f"{cpu / peer:.0f}"
            row(name, {}, *cells)
            checks[f"{name}: under {limit} s and 3 GB"] = seconds < limit and peak < 3
    return bars(checks)


def main():
    parts = {part.__name__: part for part in (speed, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts, help="both by default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, default=sgl_public.DATA, help="the folder of the public data")
    options = parser.parse_args()
    held = [parts[name](options) for name in ([options.part] if options.part else parts)]
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
