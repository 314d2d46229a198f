import numpy as np
import pytest

import stablegraph as sg
from stablegraph.baskets.evidence import verdicts
from stablegraph.baskets.evidence.pair_test import Buyers, habit, pair_test
from tests.sample_baskets import lines_of


def test_the_scan_gives_the_p_value_of_the_table_counted_by_hand(monkeypatch):
    random, people, total = np.random.default_rng(0), 150, 3000
    customer, environment = random.integers(people, size=total), np.arange(total) % 3
    tastes = random.normal(0, 0.7, (people, 12))[customer] + np.outer(random.normal(size=total), [2, 2, -2, *[0] * 9])
    matrix = np.argsort(np.argsort(tastes + random.gumbel(size=tastes.shape))) >= 9  # three items in every basket
    lines = lines_of(matrix, environment).to_pandas()
    seen, judge = [], verdicts.judge
    monkeypatch.setattr(verdicts, "judge", lambda results, *rest: seen.append(results) or judge(results, *rest))
    graph = sg.learn(lines.assign(customer=customer[lines.basket]), sg.Cosine(), env="env", customer="customer")

    concentration = ((np.bincount(customer) / total) ** 2).sum()
    bought = np.array([np.bincount(customer[column], minlength=people) for column in matrix.T])
    top_shares = (bought.max(axis=1) - 1) / bought.sum(axis=1)
    habits = habit(bought.sum(axis=1), (bought * (bought - 1)).sum(axis=1), concentration, total)
    sales = np.array([np.bincount(environment[column]) for column in matrix.T])
    for result in seen[0]:
        pair = list(divmod(result["pair"], 12))
        both = matrix[:, pair].all(axis=1)
        counts = np.bincount(customer[both], minlength=people)
        top = both & (counts[customer] == counts.max())
        repeats = np.bincount(environment[top], minlength=3) / top.sum() * (counts.max() - 1)
        expected = graph.explain(*(f"i{item:03}" for item in pair)).table["chance"]
        cells = zip(range(3), [3] * 3, np.bincount(environment[both], minlength=3), expected, repeats, strict=True)
        others = np.sort(counts)[:-1]
        buyers = Buyers((others * (others - 1)).sum(), concentration, tuple(top_shares[pair]), tuple(habits[pair]))
        by_hand = pair_test(cells, plain_expected=sales[pair].prod(axis=0).sum() / 1000, buyers=buyers)
        assert result["p_value"] == pytest.approx(by_hand.p_value, rel=1e-3, abs=0)
    assert set(seen[0]["direction"][seen[0]["p_value"] < 0.01]) == {1, -1}
