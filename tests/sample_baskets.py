"""Small baskets for tests, and views of a graph that are easy to compare."""

import numpy as np
import pyarrow as pa

import stablegraph as sg


def lines_of(matrix, environment_of=None):
    """A 0/1 matrix as lines. Column j is the item `i00j`, so the graph keeps the order of the columns."""
    basket, item = np.nonzero(matrix)
    environment_of = np.zeros(len(matrix), int) if environment_of is None else np.asarray(environment_of)
    columns = {"basket": basket, "item": [f"i{j:03}" for j in item], "env": [f"e{m}" for m in environment_of[basket]]}
    return pa.table(columns)


def baskets_of(matrix, environment_of=None):
    return sg.read_baskets(lines_of(matrix, environment_of), env="env")


def random_shop(seed, baskets=400, items=14, environments=3):
    """A 0/1 matrix with correlated columns, with every row and column in use, and each row's environment."""
    random = np.random.default_rng(seed)
    environment_of = random.integers(environments, size=baskets)
    taste = random.normal(size=(baskets, 3)) @ random.normal(size=(3, items))
    odds = taste + random.normal(-2.2, 0.6, (environments, items))[environment_of]
    matrix = random.logistic(size=odds.shape) < odds
    matrix[np.arange(baskets), np.arange(baskets) % items] = True
    return matrix, environment_of


def dense_weights(graph):
    return graph.model.weights.to_scipy(len(graph.ids)).toarray()


def signed_links(graph):
    return {(link["source"], link["target"]): link["weight"] * link["sign"] for link in graph.links()}
