"""The second stage of an item graph: past baskets, and the weights that turn them into a ranking."""

from dataclasses import dataclass

from stablegraph.data.arrays import Array
from stablegraph.data.vocabulary import Vocabulary

# A saved weight means nothing without its feature, so a definition never changes. A better one gets a new name.
# New names go last, here and below, and an older file has weights of 0 for them.
FEATURES = (
    "score",
    "log_score",
    "links",
    "strongest_link",
    "similar_baskets",
    "log_similar_baskets",
    "log_similar_customers",
    "log_share_of_week",
    "log_share_of_month",
    "log_share",
    "bought",
    "log_times_bought",
    "share_of_visits",
    "habit",
    "log_habit",
    "similar_visits",
    "log_similar_visits",
    "linked_to_habits",
    "log_linked_to_habits",
    "lasting_share",
    "log_lasting_share",
    "log_small_visits",
)
CONTEXTS = "always", "log_cart_size", "closest_customer", "log_visits", "familiar_share"
SITUATIONS = (
    "anonymous cart",
    "customer's cart",
    "anonymous empty cart",
    "customer's next order",  # only in models of format 2, which fitted it to one item, among a cart's candidates
    "customer's whole next order",
)
ANONYMOUS, KNOWN, EMPTY, NEXT_ITEM, NEXT_ORDER = range(len(SITUATIONS))


@dataclass(frozen=True, eq=False)
class History:
    """Past baskets, oldest first. Basket b holds `indices[indptr[b]:indptr[b + 1]]`."""

    indptr: Array  # int64
    indices: Array  # int32
    ages: Array  # float32 days before the latest; all 0 where no time is known
    customer_of: Array  # int32; -1 for an unknown customer
    customers: Vocabulary


@dataclass(frozen=True, eq=False)
class Ranker:
    """A candidate's score is Σ weights[situation, f, c]·feature f·context c.

    In a situation whose weights are all 0, the plain graph ranks.
    """

    history: History
    weights: Array  # float32; SITUATIONS by FEATURES by CONTEXTS
