"""Helpers that tests of several packages share."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def need(available, reason):
    """Skip without something optional, except in CI, where everything must be there."""
    if not available:
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason, allow_module_level=True)


def need_module(name):
    need(find_spec(name), f"{name} is not installed")


def shared(name):
    need((DATA / name).exists(), f"the public data set {name} is not in ../shared/data")
    return DATA / name
