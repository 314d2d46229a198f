from collections import Counter

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.stats import chi2

from stablegraph import InputError
from stablegraph.simulate.walks import base_graph, node_types, simulate_walks, walk

GRAPH = np.array(
    [
        [0, 2, 0, 3, 2, 0],
        [2, 0, 3, 2, 0, 2],
        [0, 3, 0, 0, 4, 2],
        [3, 2, 0, 0, 3, 2],
        [2, 0, 4, 3, 0, 3],
        [0, 2, 2, 2, 3, 0],
    ],
    float,
)
TYPES = np.array([0, 0, 0, 1, 1, 1])
DISTANCE = shortest_path(GRAPH, unweighted=True)


def equation_11(previous, current, q1, q2):
    def q(following):
        weight = GRAPH[current, following]
        alike = TYPES[current] == TYPES[following]
        if previous is not None and DISTANCE[previous, following] <= 1 and alike and TYPES[previous] == TYPES[current]:
            return weight * q2
        return weight * q1 if alike else weight

    weights = np.array([q(node) * GRAPH[current, node] for node in range(len(GRAPH))])
    return weights / weights.sum()


def agreement(paths, q1, q2):
    """The p-value of Pearson's test of every transition, given the two nodes before it."""
    seen = Counter()
    for path in paths.tolist():
        seen.update(zip([None, *path], path, path[1:], strict=False))
    statistic = freedom = 0
    for previous, current in {key[:2] for key in seen}:
        observed = np.array([seen[previous, current, node] for node in range(len(GRAPH))])
        expected = observed.sum() * equation_11(previous, current, q1, q2)
        possible = expected > 0
        assert not observed[~possible].any()
        statistic += ((observed - expected)[possible] ** 2 / expected[possible]).sum()
        freedom += possible.sum() - 1
    return chi2.sf(statistic, freedom)


def test_transitions_follow_equation_11():
    paths = walk(GRAPH, TYPES, 1, 2, 6, 25_000, np.random.default_rng(0))
    assert agreement(paths, 2, 6) > 0.01
    assert agreement(paths, 2, 5) < 1e-9
    assert agreement(paths, 2.4, 6) < 1e-9


def test_q0_biases_the_start():
    starts = walk(GRAPH, TYPES, 3, 2, 4, 20_000, np.random.default_rng(0))[:, 0]
    assert np.bincount(starts) / len(starts) == pytest.approx([1 / 4] * 3 + [1 / 12] * 3, abs=0.01)


def test_q0_acts_on_the_second_environment_alone():
    plain, biased = (simulate_walks(q0, 2, 4, 200) for q0 in (1, 3))
    for environment, equal in (("E1", True), ("E2", False)):
        assert np.array_equal(*(lines["item"][lines["env"] == environment] for lines in (plain, biased))) == equal


def test_the_world_is_that_of_the_paper():
    graph = base_graph(np.random.default_rng(0))
    assert np.array_equal(graph, graph.T)
    assert not graph.diagonal().any()
    assert (graph > 0).mean() == pytest.approx(0.5, abs=0.03)
    assert 1 <= graph[graph > 0].min() < graph.max() <= 100
    assert node_types(0).sum() == node_types(1).sum() == (node_types(0) != node_types(1)).sum() == 50


def test_lines_are_seeded_sets():
    lines = simulate_walks(3, 2, 4, 50, seed=1)
    assert lines.columns == ["basket", "item", "env"]
    assert len({(line["basket"], line["item"]) for line in lines}) == len(lines)
    assert Counter(env for _, env in {(line["basket"], line["env"]) for line in lines}) == {"E1": 50, "E2": 50}
    assert list(lines) == list(simulate_walks(3, 2, 4, 50, seed=1)) != list(simulate_walks(3, 2, 4, 50, seed=2))


@pytest.mark.parametrize("setting", [{"q0": 0}, {"q1": float("nan")}, {"q2": -1}, {"count": 0}, {"count": 10**9}])
def test_senseless_settings_are_refused(setting):
    with pytest.raises(InputError, match="must be"):
        simulate_walks(**setting)
