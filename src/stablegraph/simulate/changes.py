"""The simulated shop and table, each with two sides and one link that only the second side has."""

import numpy as np

from stablegraph.data.frame import Frame
from stablegraph.simulate.shop import simulate_shop
from stablegraph.simulate.table import PlantedTable, simulate_table

YEARS = ("2024", "2025")
RECIPE = ("bananas", "milk")
ARMS = ("placebo", "vitamin D")
TREATED_LINK = ("dairy", "calcium")


def shop_with_a_recipe(seed: int = 0) -> Frame:
    """The shop's lines and their `year`. In the second, half of those who buy a recipe's first item add the other."""
    lines, random = simulate_shop(seed), np.random.default_rng([seed, 1])
    basket, item, store = lines["basket"], lines["item"], lines["store"]
    side = basket % 2
    lacking = ~np.isin(basket, basket[item == RECIPE[1]])
    cooking = (side == 1) & (item == RECIPE[0]) & lacking & (random.random(len(lines)) < 0.5)
    # Such a line is written twice, and its copy becomes the second item.
    rows = np.repeat(np.arange(len(lines)), 1 + cooking)
    copies = np.diff(rows, prepend=-1) == 0
    return Frame(
        {
            "basket": basket[rows],
            "item": np.where(copies, RECIPE[1], item[rows]),
            "store": store[rows],
            "year": np.array(YEARS, object)[side[rows]],
        }
    )


def table_with_a_treatment(seed: int = 0) -> PlantedTable:
    """The table and each row's `arm`. In the second arm, one more diet value moves a blood value."""
    table, groups, links = simulate_table(seed)
    columns = {name: table[name] for name in table.columns}
    (source, target), side = TREATED_LINK, np.arange(len(table)) % 2
    change = np.zeros(len(table))
    for site in set(table["site"]):
        treated = (table["site"] == site) & (side == 1)
        cause, effect = table[source][treated], table[target][treated]
        change[treated] = 0.7 * effect.std() * (cause - cause.mean()) / cause.std()
    columns[target] = np.round(table[target] + change, 2)
    added = {"source": np.array([source]), "target": np.array([target]), "sign": np.array([1])}
    return PlantedTable(
        Frame({"arm": np.array(ARMS, object)[side], **columns}),
        groups,
        Frame({name: np.append(links[name], value) for name, value in added.items()}),
    )
