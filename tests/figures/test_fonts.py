import io

import pytest
from matplotlib.font_manager import FontProperties, findfont, get_font

from stablegraph.data.errors import InputWarning
from stablegraph.figures.canvas import TextFigure


def figure_with(words):
    figure = TextFigure()
    axes = figure.add_subplot()
    axes.set_yticks([0], [words])
    return figure, axes


@pytest.mark.filterwarnings("error")
def test_a_letter_that_the_usual_font_lacks_is_drawn_with_another():
    figure, axes = figure_with("の")  # one of Matplotlib's own fonts has it
    figure.savefig(io.BytesIO(), format="png")
    usual, other = (
        get_font(findfont(FontProperties(family=[name]))) for name in axes.get_yticklabels()[0].get_fontfamily()
    )
    assert not usual.get_char_index(ord("の"))
    assert other.get_char_index(ord("の"))


def test_a_letter_that_no_font_has_is_warned_of_once(recwarn):
    figure, _ = figure_with("tea \u0378")  # Unicode leaves this place empty
    figure.savefig(io.BytesIO(), format="svg")
    assert not recwarn
    figure.savefig(io.BytesIO(), format="png")
    assert [(each.category, "drawn as boxes" in str(each.message)) for each in recwarn] == [(InputWarning, True)]
