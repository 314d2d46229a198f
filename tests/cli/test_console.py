import pytest

from stablegraph.cli.console import with_flags


@pytest.mark.parametrize(
    ("message", "printed"),
    [
        ("Give `date_format` or `k`.", "Give --date-format or -k."),
        ("Use `layout='list'` or `links=5`.", "Use --layout list or --links 5."),
        ("Try `learner=Cooccurrence()`.", "Try --method cooccurrence."),
        ("Did you mean `item='Stock code'`?", "Did you mean --item 'Stock code'?"),
        ("There is no item 'rock `n` roll `hits`'.", "There is no item 'rock `n` roll `hits`'."),
    ],
)
def test_keywords_become_flags(message, printed):
    assert with_flags(message) == printed
