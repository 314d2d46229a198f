import numpy as np
import pytest

from stablegraph.io.cells.dictionary import from_codes, unify
from stablegraph.io.cells.text import text_array


@pytest.mark.parametrize("odd_ones", [[], ["éé", "e", "日本", "\x7f"], ["a\0", "a"], ["nine byte", "nine byt"]])
def test_many_short_ids_are_numbered_as_python_sorts_them(odd_ones):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("01Aa "), size)) for size in random.integers(0, 9, 3000)] + odd_ones
    parts = [from_codes(np.arange(len(part)), text_array(["x", *part])[1:]) for part in (texts[:900], texts[900:])]
    column = unify(parts)
    assert column.dictionary.to_pylist() == sorted(set(texts))
    assert column.to_pylist() == texts
