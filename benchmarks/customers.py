"""The ranker: its accuracy beside EASE and implicit's ALS and BM25, and what it costs."""

import time
import warnings
from dataclasses import replace

import numpy as np
import orders
import pandas as pd
import pyarrow as pa
from processes import DATA, run_parts, stablegraph
from pyarrow import parquet
from scipy.sparse import csr_array, csr_matrix

import stablegraph as sg
from stablegraph.baskets.completion import gains, hold_out, ranks

QUERIES, TOP = 12_000, 10
RIDGES, HABIT_WEIGHTS = (100, 300, 1000), (0.1, 0.2, 0.4, 0.8)
RETAIL_COLUMNS = orders.RETAIL_COLUMNS | {"env": "InvoiceDate:month", "customer": "CustomerID", "time": "InvoiceDate"}
COLUMNS = {"env": "env", "customer": "customer", "time": "time"}


def journey_lines():
    """The file has no dates, so every basket is put in the middle of its month."""
    lines = pd.read_csv(DATA / "complete_journey.csv.gz", dtype=str, usecols=["basket", "item", "household", "month"])
    month = "2017-" + lines.pop("month").str.zfill(2)
    return lines.rename(columns={"household": "customer"}).assign(env=month, time=month + "-15")


def peer_scores(train, given, customers):
    """For each peer, the scores under each of its settings. The best setting on the test baskets counts."""
    from implicit.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import BM25Recommender

    bought, known = csr_matrix(train.to_scipy()), np.flatnonzero(train.customer_of >= 0)
    visits = csr_array(
        (np.ones(len(known), "f4"), (train.customer_of[known], known)), (len(train.customers) + 1, len(train))
    )
    habits = (visits @ bought)[customers].toarray() / (1 + visits.sum(axis=1)[customers, None])
    gram = (bought.T @ bought).toarray()
    for ridge in RIDGES:
        inverse = np.linalg.inv(gram + ridge * np.eye(len(gram), dtype="f4"))
        scores = given @ (inverse / -inverse.diagonal())
        yield "EASE", scores
        yield from (("EASE plus habits", scores + weight * habits) for weight in HABIT_WEIGHTS)
    for neighbours in (20, 100):
        for k1, b in ((1.2, 0.75), (100, 0.3)):
            model = BM25Recommender(neighbours, k1, b)
            model.fit(bought.astype(float), show_progress=False)
            yield "implicit BM25", (given @ model.similarity.astype("f4")).toarray()
    for alpha, shrinkage in ((3, 10), (10, 100)):
        model = AlternatingLeastSquares(128, shrinkage, alpha, iterations=10, random_state=0)
        model.fit(bought, show_progress=False)
        yield "implicit ALS", model.recalculate_user(np.arange(given.shape[0]), given) @ model.item_factors.T


def accuracy(_):
    """The last two months are tested, over the items of the earlier ones."""
    cases = {"Online Retail": (orders.RETAIL, RETAIL_COLUMNS), "Complete Journey": (journey_lines(), COLUMNS)}
    for name, (source, columns) in cases.items():
        train, test = orders.split_months(sg.read_baskets(source, **columns), -2)
        random, size = np.random.default_rng(0), len(train.items)
        rows = np.resize(random.permutation(np.flatnonzero(test.sizes > 1)), QUERIES)
        indptr, indices, hidden = hold_out(test, rows, np.ones(size, bool), random)
        ranked, plain = (
            sg.learn(b).recommender for b in (train, replace(train, customers=None, customer_of=None, times=None))
        )
        carts, customers = (indptr, indices, TOP + 1), test.customer_of[rows]
        found = {
            "stable, with the customer": [ranks(*ranked.top(*carts, customers=customers), hidden)],
            "stable, no customer": [ranks(*ranked.top(*carts), hidden)],
            "stable, graph alone": [ranks(*plain.top(*carts), hidden)],
        }
        given = csr_matrix((np.ones(len(indices), "f4"), indices, indptr), (QUERIES, size))
        for peer, scores in peer_scores(train, given, customers):
            scores[given.nonzero()] = -np.inf
            found.setdefault(peer, []).append((scores >= scores[np.arange(QUERIES), hidden, None]).sum(axis=1))
        best = {
            m: (max(np.mean(r <= TOP) for r in runs), max(gains(r, TOP).mean() for r in runs))
            for m, runs in found.items()
        }
        for method, (hit, ndcg) in best.items():
            print(
                f"{name}, {method}: hit@10 {hit:.1%}, NDCG@10 {ndcg:.3f}; {hit / best['EASE'][0]:.2f} times EASE",
                flush=True,
            )


def regulars(lines):
    """100,000 items, a year of baskets, and a customer for every ten of them."""
    table = orders.long_tail(lines, 100_000)
    basket, random = table["basket"].to_numpy(), np.random.default_rng(0)
    # A customer's baskets start with the same item, which gives them a shelf to come back to.
    first_item = table["item"].to_numpy()[np.searchsorted(basket, np.arange(basket[-1] + 1))]
    customer = np.argsort(np.argsort(first_item, kind="stable")) // 10
    day = np.datetime64("2024-01-01") + random.integers(365, size=len(customer))
    return table.append_column("customer", pa.array(customer[basket])).append_column("time", pa.array(day[basket]))


def flags(columns):
    return [text for name, value in columns.items() for text in (f"--{name}", value)]


def serving(graph, baskets):
    """One cart at a time through `graph.recommend`, and a batch through `sg.recommend`, each with its customer."""
    rows = np.random.default_rng(0).choice(np.flatnonzero(baskets.customer_of >= 0), 50_000)
    carts, seconds = baskets.take(np.sort(rows)), []
    for at in range(0, len(carts), 50):
        items = carts.items.id_column(carts.indices[carts.indptr[at] : carts.indptr[at + 1]])
        start = time.perf_counter()
        graph.recommend(items, customer=carts.customers.ids[carts.customer_of[at]])
        seconds.append(time.perf_counter() - start)
    start, cpu = time.perf_counter(), time.process_time()
    sg.recommend(graph, carts)
    rate, cpu_rate = len(carts) / (time.perf_counter() - start), len(carts) / (time.process_time() - cpu)
    median, slow = 1000 * np.quantile(seconds[1:], [0.5, 0.99])
    return (
        f"first cart {seconds[0]:.2f} s, then {median:.2f} ms ({slow:.2f} ms at the 99th percentile); "
        f"a batch, {rate:,.0f} carts a second ({cpu_rate:,.0f} a second of CPU)"
    )


def speed(folder):
    journey_lines().to_csv(folder / "journey.csv", index=False)
    cases = {"Online Retail": (orders.RETAIL, RETAIL_COLUMNS), "Complete Journey": (folder / "journey.csv", COLUMNS)}
    for lines in (2_000_000, 8_000_000):
        parquet.write_table(regulars(lines), folder / f"{lines}.parquet")
        cases[f"100,000 items, {lines:,} lines"] = folder / f"{lines}.parquet", COLUMNS
    for name, (source, columns) in cases.items():
        learn = "learn", source, "--quiet", "-o", folder / "model.sg"
        plain = stablegraph(*learn, *flags({key: columns[key] for key in columns.keys() - {"customer", "time"}}))
        ranked = stablegraph(*learn, *flags(columns))
        print(f"{name}: learn {plain}; with the ranker {ranked}; {ranked.seconds / plain.seconds:.1f} times as long")
        graph = sg.load(folder / "model.sg")
        assert graph.model.ranker.weights.any(axis=(1, 2))[1], graph.account
        print(f"  {serving(graph, sg.read_baskets(source, **columns))}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, accuracy, speed)
