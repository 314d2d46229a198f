"""Which of a grocer's links `--price` removes, and how they fare later at the usual price. Usage: basket_offers.py"""

import numpy as np
import pandas as pd
from basket_data import products

import stablegraph as sg

FIRST_LATER_MONTH, SHOWN = "2017-09", 20


def positive_links(graph):
    return graph.links(fdr=0.05).to_pandas().query("sign > 0").set_index(["source", "target"])


def later_counts(lines, pairs):
    """Each pair's figures on the later days without an offer on both. It shares no code with the library."""
    lines = lines.assign(day=lines.time.dt.floor("D"))
    lines = lines.assign(others=lines.groupby("basket")["item"].transform("size") - 1)
    own = lines[lines["item"].isin(pairs.get_level_values(0).union(pairs.get_level_values(1)))]
    prices = own[own.price > 0].pivot_table("price", "day", "item", "median").ffill().bfill()
    later = prices.index >= FIRST_LATER_MONTH
    offers = (prices <= 0.9 * prices.median())[later]
    own = own[own.env >= FIRST_LATER_MONTH].assign(day=lambda table: offers.index.get_indexer(table.day))
    shop = lines.groupby("day").others.sum().reindex(offers.index).to_numpy()
    sales = {item: (of.basket.to_numpy(), of.day.to_numpy(), of.others.to_numpy()) for item, of in own.groupby("item")}
    rows = {}
    for pair in pairs:
        if all(item in sales and item in offers for item in pair):
            usual = ~(offers[pair[0]].to_numpy() & offers[pair[1]].to_numpy())
            baskets = [sales[item][0][usual[sales[item][1]]] for item in pair]
            companions = [sales[item][2][usual[sales[item][1]]].sum() for item in pair]
            chance = np.prod(companions) / max(shop[usual].sum(), 1)
            rows[pair] = len(np.intersect1d(*baskets)), chance, min(map(len, baskets))
    return pd.DataFrame(rows, index=["later", "later_chance", "later_scarcer"]).T


def main():
    lines, columns = products(), {"env": "env", "time": "time", "label": "type"}
    for title, some in {"The whole year": lines, "January to August": lines[lines.env < FIRST_LATER_MONTH]}.items():
        links = positive_links(sg.learn(some, sg.Stable(), **columns))
        priced = sg.learn(some, sg.Stable(), **columns, price="price")
        offers = priced.table("campaigns").to_pandas().query("cause == 'offer'").set_index(["source", "target"])
        stays, is_offer = links.index.isin(positive_links(priced).index), links.index.isin(offers.index)
        links["fate"] = np.select([stays, is_offer], ["stays", "offer"], "too little")
        print(title, links.fate.value_counts().to_dict(), flush=True)

    links = links.join(later_counts(lines, links.index).rename_axis(["source", "target"]), how="inner")
    # The removed links met seldom, so they are also set beside links that stay and had met as often.
    counts = links[links.fate == "offer"].together.value_counts()
    staying = links[links.fate == "stays"]
    alike = staying.sample(
        5000,
        replace=True,
        random_state=0,
        weights=staying.together.map(counts / staying.together.value_counts()).fillna(0),
    )
    for fate, of in (*links.groupby("fate"), ("stays, and met as often as the offers", alike)):
        print(
            f"{fate}: {of.later.mean():.2f} baskets a pair, {(of.later > 0).mean():.0%} meet again, "
            f"lift {of.later.sum() / of.later_chance.sum():.1f}, "
            f"{of.later.sum() / of.later_scarcer.sum():.1%} of the scarcer item's baskets"
        )
    for fate in ("offer", "stays"):
        shown = links[links.fate == fate].sample(SHOWN, random_state=0)
        print(fate, shown[["source_label", "target_label", "together", "later", "later_chance"]].round(2).to_string())


if __name__ == "__main__":
    main()
