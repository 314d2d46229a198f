import pytest

import stablegraph as sg
from tests.regulars import regulars


@pytest.fixture(scope="session")
def lines():
    return regulars()


@pytest.fixture(scope="session")
def graph(lines):
    return sg.learn(lines, customer="customer", time="time")
