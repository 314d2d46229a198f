"""How well the basket learners complete baskets from unseen months, and how much planted bias they believe."""

import numpy as np
import orders
import pyarrow as pa
import scipy.sparse as sp
from processes import run_parts

import stablegraph as sg
from stablegraph.data.arrays import offsets

RIDGES = (30, 100, 300, 1000)
QUERIES, TOP_LINKS, STORES, WEEKS = 20_000, 1000, 6, 14


def hit_rate(graph, test):
    """hit@10 over the same draws of baskets and hidden items for every graph."""
    random = np.random.default_rng(0)
    asked = test.take(np.sort(random.choice(np.flatnonzero(test.sizes > 1), QUERIES)))
    hidden = asked.indptr[:-1] + random.integers(asked.sizes)
    best, _ = graph.recommender.top(offsets(asked.sizes - 1), np.delete(asked.indices, hidden), 10)
    return (best == asked.indices[hidden, None]).any(axis=1).mean()


def completion(_):
    retail, journey = orders.retail(), orders.journey()
    cases = {
        "Online Retail, last two months": orders.split_months(retail, -2),
        "Online Retail, May and June": orders.split_months(retail, 5),
        "Complete Journey, last two months": orders.split_months(journey, -2),
        "Complete Journey, May and June": orders.split_months(journey, 4),
    }
    for name, (train, test) in cases.items():
        tuned = max(hit_rate(sg.learn(train, sg.EASE(len(train.items), ridge)), test) for ridge in RIDGES)
        learners = sg.Stable(), sg.EASE(), sg.Swing(), sg.Cosine(), sg.Cooccurrence()
        rates = {learner.name: hit_rate(sg.learn(train, learner), test) for learner in learners}
        cells = ", ".join(f"{method} {rate:.1%}" for method, rate in rates.items())
        print(f"{name}: tuned EASE {tuned:.1%}, {cells}; stable / tuned {rates['stable'] / tuned:.3f}", flush=True)


def with_promotions(real, random):
    """Real baskets dealt to stores at random, without and with promotions, and the planted pairs by kind."""
    bought, store = real.to_scipy().toarray() > 0, random.integers(STORES, size=len(real))
    unused = iter(random.permutation(len(real.items)).tolist())
    pairs = {"featured": set(), "bundle": set(), "bundle in half the stores": set(), "lasting": set()}

    def sell_together(kind, where, share):
        pair = sorted((next(unused), next(unused)))
        bought[np.ix_(where & (random.random(len(real)) < share), pair)] = True
        pairs[kind].add(tuple(pair))

    def baskets():
        return sg.read_baskets(sp.csr_array(bought), item=[f"{i:04}" for i in range(len(real.items))], env=store)

    for _ in range(25):
        sell_together("lasting", True, 0.02)
    before = baskets()
    for promoting in range(STORES):
        featured = sorted(next(unused) for _ in range(6))
        bought[:, featured] |= (store == promoting)[:, None] & (random.random((len(real), 6)) < 0.3)
        pairs["featured"] |= {(i, j) for i in featured for j in featured if i < j}
        for span in (1, 2) * 4:
            sell_together("bundle", (store - promoting) % STORES < span, 0.05)
        sell_together("bundle in half the stores", (store - promoting) % STORES < 3, 0.05)
    return before, baskets(), pairs


def strongest(baskets, learner):
    links = (link for link in sg.learn(baskets, learner).links(3 * TOP_LINKS) if link["sign"] > 0)
    return set([(int(link["source"]), int(link["target"])) for link in links][:TOP_LINKS])


def with_offers(real, random):
    """Real baskets dealt to the days of 14 weeks at random, with prices, and the planted pairs by kind."""
    bought, day = real.to_scipy().toarray() > 0, random.integers(7 * WEEKS, size=len(real))
    price = np.tile(random.uniform(1, 9, len(real.items)).astype(np.float32), (7 * WEEKS, 1))
    unused = iter(random.permutation(len(real.items)).tolist())
    pairs = {kind: set() for kind in ("offer", "offer, bought apart", "burst", "seasonal", "lasting")}

    by_size = np.argsort(bought.sum(axis=1), kind="stable")

    def some(share, among=True):
        return among & (random.random(len(real)) < share)

    for _ in range(20):
        for kind, planted in pairs.items():
            pair = sorted((next(unused), next(unused)))
            planted.add(tuple(pair))
            # Many real pairs go together. So one item is dealt anew, among baskets of about the same size.
            alike = np.lexsort((random.random(len(real)), np.arange(len(real)) // 50))
            bought[by_size, pair[0]] = bought[by_size[alike], pair[0]]
            offers, start = random.choice(7 * WEEKS, 10, replace=False), random.integers(7 * (WEEKS - 3))
            on_offer, three_weeks = np.isin(day, offers), (day >= start) & (day < start + 21)
            if kind in ("offer", "offer, bought apart", "lasting"):
                price[np.ix_(offers, pair)] *= 0.7
            if kind == "offer, bought apart":
                bought[:, pair] |= np.column_stack([some(0.25, on_offer), some(0.25, on_offer)])
            elif kind == "seasonal":
                bought[:, pair[0]] = some(0.05, three_weeks) | some(0.001)
                bought[:, pair[1]] |= some(0.5, bought[:, pair[0]])
            else:
                where = {"offer": on_offer, "burst": three_weeks, "lasting": on_offer | some(0.1)}[kind]
                bought[np.ix_(some(0.05, where), pair)] = True
    basket, item = np.nonzero(bought)
    time = np.datetime64("2024-01-01") + day[basket]
    return pa.table({"basket": basket, "item": item, "time": time, "price": price[day[basket], item].round(2)}), pairs


def pairs_in(table):
    return {tuple(sorted((int(row["source"]), int(row["target"])))) for row in table}


def offers_and_bursts(name, real):
    """The share of each kind of pair that passes at 0.05, with months as environments, and that is a campaign."""
    runs = [with_offers(orders.most_sold(real, 600), np.random.default_rng(seed)) for seed in range(3)]
    for columns in ({}, {"time": "time"}, {"time": "time", "price": "price"}):
        shares = {}
        for lines, planted in runs:
            graph = sg.learn(lines, env="time:month", **columns)
            passing = pairs_in(link for link in graph.links(fdr=0.05) if link["sign"] > 0)
            campaigns = pairs_in(graph.table("campaigns")) - passing
            for kind, pairs in planted.items():
                shares.setdefault(kind, []).append([len(found & pairs) / len(pairs) for found in (passing, campaigns)])
        cells = ("{} {:.0%} / {:.0%}".format(kind, *np.mean(of, axis=0)) for kind, of in shares.items())
        print(
            f"{name}, with {' and '.join(columns) or 'months alone'}, links / campaigns:", ", ".join(cells), flush=True
        )


def promotions(_):
    for name, real in {"Online Retail": orders.retail(), "Complete Journey": orders.journey()}.items():
        offers_and_bursts(name, real)
        runs = [with_promotions(orders.most_sold(real, 600), np.random.default_rng(seed)) for seed in range(3)]
        for learner in (sg.Stable(), sg.EASE(), sg.Cosine(), sg.Cooccurrence()):
            shares = {}
            for before, after, planted in runs:
                natural, found = strongest(before, learner), strongest(after, learner)
                for kind, pairs in planted.items():
                    new = pairs if kind == "lasting" else pairs - natural
                    shares.setdefault(kind, []).append(len(found & new) / len(new))
                shares.setdefault("earlier links kept", []).append(len(found & natural) / TOP_LINKS)
            print(f"{name}, {learner.name}:", ", ".join(f"{kind} {np.mean(of):.0%}" for kind, of in shares.items()))


if __name__ == "__main__":
    run_parts(__doc__, completion, promotions)
