"""A column of people or batches that no option names."""

import numpy as np
import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.bridges.preprocessing.clusters import clear_likenesses
from tests.bridges.tables import weights_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NAMES = [f"{group}{at}" for group in "ab" for at in range(10)]
GROUPS = {name: name[0] for name in NAMES}


def clustered(name, clusters, moved=NAMES, rows=400):
    """The rows are in no order, and only a0 and b0 are linked."""
    random = np.random.default_rng(0)
    cluster_of = random.permutation(rows) % clusters
    table = pd.DataFrame(random.normal(size=(rows, 20)), columns=NAMES)
    table[moved] += 2 * random.normal(size=(clusters, len(moved)))[cluster_of]
    table["b0"] += table["a0"]
    return table.assign(**{name: cluster_of})


def linked(tables, groups=GROUPS, **options):
    return set(weights_of(sg.bridge(tables, groups, fdr=0.01, **options)))


def by_group(table, *extra):
    return {"a": table[[*NAMES[:10], *extra]], "b": table[NAMES[10:]]}


@pytest.mark.parametrize("name", ["subject", "Patient_ID", "participant no."])
def test_shuffled_visits_are_refused_until_their_column_is_named(name):
    table = clustered(name, 80)
    with pytest.raises(sg.InputError, match=f"same '{name}' are alike.*80 values.*`subject='{name}'`.*`independent`"):
        linked(table)
    assert len(linked(table, independent=True)) > 5
    assert linked(table, subject=name) == {("a0", "b0")}


def test_a_batch_that_moves_only_two_variables_is_refused_until_it_is_named():
    table = clustered("batch", 4, moved=["a5", "b5"])
    with pytest.raises(sg.InputError, match=r"`env='batch'`.*`adjust='batch:category'`"):
        linked(table)
    assert ("a5", "b5") in linked(table, independent=True)
    assert linked(table, env="batch") == linked(table, adjust="batch:category") == {("a0", "b0")}


def test_the_column_is_found_among_covariates_variables_and_cohorts():
    table = clustered("plate", 8).assign(age=np.random.default_rng(1).normal(size=400))
    with pytest.raises(sg.InputError, match="same 'plate'"):
        linked(by_group(table), None, covariates=table[["age", "plate"]], adjust="age")
    with pytest.raises(sg.InputError, match="same 'plate'"):
        linked(by_group(table, "plate"), None)
    with pytest.raises(sg.InputError, match="same 'plate'"):
        linked({"oslo": table[:200], "lima": table[200:]}, env="@folder")


def test_the_column_is_found_in_a_long_table(tmp_path):
    table = clustered("PlateID", 8).reset_index(names="SampleID")
    table.melt(["SampleID", "PlateID"], var_name="Assay", value_name="NPX").to_csv(tmp_path / "long.csv", index=False)
    columns = {"id": "SampleID", "long": "Assay,NPX"}
    with pytest.raises(sg.InputError, match=r"same 'PlateID'.*8 values"):
        linked(tmp_path / "long.csv", **columns)
    assert linked(tmp_path / "long.csv", env="PlateID", **columns) == {("a0", "b0")}


def test_a_column_that_does_no_harm_stops_nothing():
    assert linked(clustered("site", 5, moved=[])) == {("a0", "b0")}
    assert linked(clustered("site", 5, moved=NAMES[1:10])) == {("a0", "b0")}
    nested = clustered("person", 80).assign(site=lambda table: table["person"] % 5)
    assert linked(nested, subject="person") == {("a0", "b0")}


def test_a_variable_that_is_held_fixed_or_that_the_groups_name_stops_nothing():
    table = clustered("site", 3, moved=["a5", "b5"])
    assert ("a0", "b0") in linked(table, GROUPS | {"site": "a"})
    table["site"] = table["site"].map(dict(enumerate("xyz")))
    assert linked(by_group(table, "site"), None) == {("a0", "b0"), ("b5", "site")}
    answers = clustered("patient", 5, moved=["a5", "b5"])
    assert ("a0", "b0") in linked(by_group(answers, "patient"), None)


def test_the_likeness_is_the_share_of_the_variance_that_lies_between_clusters():
    random = np.random.default_rng(0)
    cluster_of = np.repeat(np.arange(3000), random.integers(1, 6, 3000))
    shares = np.array([[0], [0.3], [0.8]])
    between = random.normal(size=(3, 3000))[:, cluster_of]
    columns = shares**0.5 * between + (1 - shares) ** 0.5 * random.normal(size=between.shape)
    assert clear_likenesses(columns, cluster_of) == pytest.approx(shares[:, 0], abs=0.03)
