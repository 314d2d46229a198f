import pytest

from stablegraph.data.errors import with_flags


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


def test_an_item_in_backticks_is_no_flag(run, tmp_path):
    (tmp_path / "lists.csv").write_text("`k`,it's `env`\n" * 30 + "tea,jam\n" * 30)
    run("learn", tmp_path / "lists.csv", "--layout", "list", "-o", tmp_path / "model.sg")
    shown = run("explain", tmp_path / "model.sg", "`k`", "it's `env`").out
    assert "`k`" in shown
    assert "-k" not in shown
    assert "--env" not in shown


def test_a_mapping_in_a_message_becomes_the_value_that_its_flag_takes():
    assert with_flags("Give `transform={'genera': 'none'}`.") == "Give --transform genera=none."
