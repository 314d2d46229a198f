"""How well the basket learners complete baskets from unseen months, and how much planted bias they believe."""

import numpy as np
import orders
import scipy.sparse as sp
from processes import run_parts

import stablegraph as sg
from stablegraph.data.arrays import offsets

RIDGES = (30, 100, 300, 1000)
QUERIES, TOP_LINKS, STORES = 20_000, 1000, 6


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


def promotions(_):
    for name, real in {"Online Retail": orders.retail(), "Complete Journey": orders.journey()}.items():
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
