"""What the tables of an item graph's page are called, and what their columns mean."""

from collections.abc import Mapping

import numpy as np

from stablegraph.explain.names import clipped
from stablegraph.explain.nouns import environment_nouns
from stablegraph.model.baskets import BasketModel
from stablegraph.model.pair_tests import Cause
from stablegraph.report.listings import Listing, Shown, Subset, shown_environments
from stablegraph.report.packing import Table

BASES = {
    "link": "A link: bought with it more often than chance explains",
    "estimate": "An estimate: bought with it, but not shown to be a link",
    "category": "A guess from their categories",
}
_Q_VALUE = Shown("q_value", "q-value", "probability", "The share of rows this sure or surer that may be chance.")
_TOGETHER = Shown("together", "Together", "count", "Baskets with both.")
_EXPECTED = Shown("expected", "By chance", "number", "Baskets that would hold both by accident.")
_LIFT = Shown("lift", "Lift", "number", "Together, divided by chance. At 1 there is no link.")
_STRENGTH = Shown("weight", "Strength", "number", "What is left of the link once the others are allowed for.")
_BUYERS = (
    Shown("known_customers", "Known customers", "count", "The people who are known to have bought both at once."),
    Shown("anonymous_baskets", "Anonymous baskets", "count", "Baskets with both and no customer."),
    Shown("customers", "Buyers, at most", "count", "Those who bought both. Each anonymous basket counts as one."),
)


def cause_words(model: BasketModel) -> list[str]:
    words = {Cause.OFFER: "An offer", Cause.BURST: "A burst", Cause.CUSTOMER: "One customer"}
    return [words.get(cause, f"One {environment_nouns(model)[0]}") for cause in Cause]


def _links(model: BasketModel, table: Table) -> Listing:
    nouns = environment_nouns(model)[1]
    above = Shown("environments", nouns.capitalize(), "count", f"The {nouns} in which they met more than by chance.")
    columns = [
        _TOGETHER,
        *([] if model.caveat else [_EXPECTED, _LIFT]),
        Shown("confidence", "Of first", "percent", "The share of the first item's baskets that hold the second."),
        Shown("reverse_confidence", "Of second", "percent", "The share of the second's that hold the first."),
        *(column for column in _BUYERS if column.key in table and table[column.key].any()),
        *[above] * (len(model.environments) > 1),
        *([] if model.caveat else [_Q_VALUE]),
        _STRENGTH,
    ]
    if model.caveat:
        return Listing("Links", "The strongest weights. Any of them could be chance.", columns, "")
    caption = "Pairs that meet more, or less, often than chance explains, strongest first."
    across = [
        Subset(f"Items whose {clipped(column, 40)} differs", f"_across{at}", 1)
        for at, column in enumerate(_levels(model))
    ]
    return Listing("Links", caption, columns, f"--fdr {model.level}", across)


def _levels(model: BasketModel) -> tuple[str, ...]:
    return model.categories.columns if model.categories else ()


def _bundles(model: BasketModel, table: Table) -> Listing:
    columns = [
        _TOGETHER._replace(meaning="Baskets with all of them."),
        _EXPECTED._replace(meaning="The most baskets that one of them would share with the rest by accident."),
        _LIFT._replace(meaning="Together, divided by chance."),
        _Q_VALUE,
    ]
    caption = "Sets in which each item is bought with the rest more often than chance explains."
    return Listing("Bundles", caption, columns, "--what bundles")


def _campaigns(model: BasketModel, table: Table) -> Listing:
    noun, causes = environment_nouns(model)[0], cause_words(model)
    meanings = {
        Cause.ENVIRONMENT: "far more often there than elsewhere",
        Cause.OFFER: "mostly on the days when both were on offer",
        Cause.BURST: "mostly in a few weeks",
        Cause.CUSTOMER: f"far more often in one {noun}, and mostly in one person's baskets",
    }
    found = np.unique(table["cause"]).tolist()
    place = f"For an offer or a burst, only the {noun} in which they met most." * bool(
        {Cause.OFFER, Cause.BURST} & set(found)
    )
    columns = [
        Shown("cause", "Cause", "coded", " ".join(f"{causes[at]}: they met {meanings[at]}." for at in found), causes),
        *[Shown("environment", noun.capitalize(), "coded", place, shown_environments(model))]
        * (len(model.environments) > 1),
        _TOGETHER._replace(meaning="Baskets with both, during the campaign."),
        _EXPECTED,
        _LIFT,
        Shown("verdict", "Verdict", "text", "A pair holds if it also passes without its campaigns."),
    ]
    subsets = [Subset(causes[cause], "cause", cause) for cause in found] * (len(found) > 1)
    caption = "Pairs that met often for a passing reason, as in a promotion."
    return Listing("Campaigns", caption, columns, "--what campaigns", subsets)


def _changes(model: BasketModel, table: Table) -> Listing:
    assert model.changes is not None
    first, second = (clipped(side, 40) for side in model.changes.sides)
    columns = [
        Shown("change", "Change", "text"),
        Shown("first", f"Lift, {first}", "number"),
        Shown("second", f"Lift, {second}", "number"),
        Shown("first_together", f"Together, {first}", "count"),
        Shown("second_together", f"Together, {second}", "count"),
        _Q_VALUE,
    ]
    caption = f"Links that differ between “{first}” and “{second}”. An item that only sells more is no change."
    return Listing("Changes", caption, columns, "--what changes")


def _categories(model: BasketModel, table: Table) -> Listing:
    columns = [Shown("level", "Level", "text"), _TOGETHER, _EXPECTED, _LIFT, _Q_VALUE, _STRENGTH]
    subsets = [Subset(clipped(column, 40), "level", column) for column in _levels(model)] * (len(_levels(model)) > 1)
    caption = "Links between whole categories. A basket counts if it holds any item of each."
    return Listing("Categories", caption, columns, f"--what categories --fdr {model.level}", subsets)


def basket_listings(model: BasketModel, tables: Mapping[str, Table]) -> dict[str, Listing]:
    kinds = {
        "links": _links,
        "bundles": _bundles,
        "campaigns": _campaigns,
        "changes": _changes,
        "categories": _categories,
    }
    return {name: kinds[name](model, table) for name, table in tables.items()}
