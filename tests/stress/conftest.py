"""The options and fixtures of the stress tests; see docs/stress.md."""

import pytest

from harness.supervision import SUPERVISIONS


def pytest_addoption(parser):
    parser.addoption("--short", action="store_true", help="the short form, which CI runs")
    parser.addoption("--seed", type=int, default=1, help="for every random choice; from 1")


def pytest_collection_modifyitems(config, items):
    for item in items:
        item.add_marker(pytest.mark.timeout(300 if config.getoption("short") else 900))


@pytest.fixture
def seed(request):
    return request.config.getoption("seed")


@pytest.fixture
def sized(request):
    """sized(SHORT, FULL) is the one that this run asks for."""
    return lambda short, full: short if request.config.getoption("short") else full


@pytest.fixture(params=SUPERVISIONS)
def supervision(request):
    return request.param
