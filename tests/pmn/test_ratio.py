"""The fitted ratio and the mutual information, against the closed forms of normal variables."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import stablegraph as sg

NAMES = ["a0", "a1", "a2", "b0", "b1", "b2"]
GROUPS = {name: name[0] for name in NAMES}
PRECISION = np.eye(6)
for (u, v), entry in {(0, 3): -0.45, (1, 4): 0.35, (0, 1): -0.3, (4, 5): -0.4}.items():
    PRECISION[u, v] = PRECISION[v, u] = entry
COVARIANCE = np.linalg.inv(PRECISION)
APART = COVARIANCE * np.kron(np.eye(2), np.ones((3, 3)))
INFORMATION = (np.linalg.slogdet(APART)[1] - np.linalg.slogdet(COVARIANCE)[1]) / 2


def drawn(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).multivariate_normal(np.zeros(6), COVARIANCE, rows), columns=NAMES)


def true_log_ratio(table):
    return multivariate_normal(cov=COVARIANCE).logpdf(table) - multivariate_normal(cov=APART).logpdf(table)


def in_other_units(table):
    return table * [1, 10, 100, 0.1, 1, 5] + 50


@pytest.mark.parametrize("objective", ["profile", "paper"])
def test_the_log_ratio_of_new_rows_is_the_closed_form(objective):
    trained = sg.PMN(penalty=0.003, objective=objective).train(in_other_units(drawn(6_000)), GROUPS)
    new = drawn(300, seed=1)
    truth = true_log_ratio(new)
    errors = trained.log_ratio(in_other_units(new)) - truth
    assert np.sqrt(np.mean(errors**2)) < 0.15 * truth.std()
    assert abs(errors.mean()) < 0.03


@pytest.mark.parametrize("objective", ["profile", "paper"])
def test_the_mutual_information_approaches_the_truth(objective):
    def error(rows, seeds):
        learner = sg.PMN(penalty=0.5 * rows**-0.5, objective=objective)
        found = [learner.train(drawn(rows, seed), GROUPS).mutual_information for seed in range(seeds)]
        return np.mean(np.abs(np.array(found) - INFORMATION))

    many = error(10_000, seeds=1)
    assert many < 0.05 * INFORMATION
    assert many < error(100, seeds=4) / 2


def test_shuffled_groups_have_next_to_no_information():
    table = drawn(2_000)
    table[NAMES[3:]] = np.random.default_rng(1).permutation(table[NAMES[3:]])
    assert abs(sg.PMN(links=2).train(table, GROUPS).mutual_information) < 0.01


def study(rows=240):
    """Skewed amounts, text, empty cells, two sites and a covariate."""
    random = np.random.default_rng(0)
    table = np.exp(drawn(rows))
    table["a2"] = np.where(table.b2 + random.random(rows) > 1.5, "high", random.choice(["low", "none at all"], rows))
    table["b1"] = table.b1.mask(random.random(rows) < 0.1)
    return table.assign(site=random.choice(["north", "south"], rows), age=random.normal(size=rows) + table.a0)


@pytest.mark.parametrize("features", ["linear", "curved"])
@pytest.mark.parametrize("transform", [{}, {"a": "rank", "b": "clr"}, {"a": "log"}], ids=str)
def test_new_rows_get_the_features_of_the_fit(features, transform):
    table = study()
    learner = sg.PMN(links=3, features=features)
    trained = learner.train(table, GROUPS, env="site", adjust="age", transform=transform)
    ratios = trained.log_ratio(table)
    assert ratios.mean() == pytest.approx(trained.mutual_information, abs=0.002)
    assert trained.log_ratio(table[7:8]) == pytest.approx(ratios[7:8], abs=1e-4)


def test_joined_tables_give_the_ratios_in_the_first_ones_order():
    table = drawn(200).assign(id=np.random.default_rng(0).permutation(200))
    tables = {"a": table[["id", *NAMES[:3]]], "b": table[["id", *NAMES[3:]]][::-1]}
    joined = sg.PMN(links=2).train(tables, id="id")
    assert joined.log_ratio(tables) == pytest.approx(sg.PMN(links=2).train(table, GROUPS).log_ratio(table), abs=1e-4)
    with pytest.raises(sg.InputError, match=r"Every new row must be usable.*1 id"):
        joined.log_ratio({**tables, "b": tables["b"][1:]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"site": "west"}, "none were fitted in 'west'"),
        ({"a2": "medium"}, "No fitted row has 'medium' in 'a2'"),
        ({"a2": 1.5}, "'a2' holds text"),
        ({"age": np.nan}, "'age' is empty"),
    ],
)
def test_rows_unlike_the_fitted_ones_are_refused(change, message):
    trained = sg.PMN(links=2).train(study(), GROUPS, env="site", adjust="age")
    with pytest.raises(sg.InputError, match=message):
        trained.log_ratio(study().assign(**change))


@pytest.mark.parametrize("row", [0, 1, 2])
def test_an_empty_row_is_refused_and_not_skipped(row, tmp_path):
    trained = sg.PMN(links=1).train(drawn(100), GROUPS)
    new = drawn(3)
    new.loc[row] = np.nan
    new.to_csv(tmp_path / "new.csv", index=False)
    for given in (new, tmp_path / "new.csv"):
        with pytest.raises(sg.InputError, match=f"Row {row + 1} below the header holds no observation"):
            trained.log_ratio(given)


def test_an_array_must_be_as_wide_as_the_fitted_one():
    values = drawn(100).to_numpy()
    arrays = {"a": values[:, :3], "b": values[:, 3:]}
    trained = sg.PMN(links=1).train(arrays)
    assert len(trained.log_ratio(arrays)) == 100
    with pytest.raises(sg.InputError, match="'b' has 4 variables, and the fitted one had 3"):
        trained.log_ratio({**arrays, "b": values[:, 2:]})


def test_fit_is_bridge_with_links():
    graph = sg.PMN.paper(links=2).fit(drawn(300), GROUPS, seed=3)
    same = sg.bridge(drawn(300), GROUPS, links=2, objective="paper", seed=3)
    assert graph.links().to_pandas().equals(same.links().to_pandas())
    assert {(link["source"], link["target"]) for link in graph.links()} == {("a0", "b0"), ("a1", "b1")}


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: sg.PMN(links=3, penalty=0.1), "only one of them"),
        (lambda: sg.PMN().fit(drawn(50), GROUPS, fdr=0.1), "only one of them"),
        (lambda: sg.PMN().fit(drawn(50), GROUPS, links=3), "to PMN itself"),
        (lambda: sg.PMN().fit(drawn(50), GROUPS, evn="site"), "no keyword 'evn'"),
        (lambda: sg.PMN().train(drawn(50), GROUPS | {"b2": "c"}), "of two groups"),
        (lambda: sg.PMN().train(study(), GROUPS, contrast="site"), "both sides"),
    ],
)
def test_what_a_network_cannot_do_is_refused(misuse, message):
    with pytest.raises(sg.InputError, match=message):
        misuse()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("value", [1e30, -1e300])
def test_a_new_value_too_far_out_to_score_is_refused_by_name(value):
    trained = sg.PMN(links=2).train(drawn(200), GROUPS)
    new = drawn(5, seed=1)
    new.loc[2, "a0"] = 1000
    assert np.isfinite(trained.log_ratio(new)).all()
    new.loc[2, "a0"] = value
    with pytest.raises(sg.InputError, match="For row 3, 'a0' lies over 10,000 standard deviations"):
        trained.log_ratio(new)
