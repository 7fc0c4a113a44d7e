"""Fixtures for the tests of the supervisor interface."""

import pytest


@pytest.fixture
def steps(box, width):
    """Makes the command line of the guest `steps`."""
    return lambda words: [box.guest("steps" + width), *words.split()]


@pytest.fixture
def verdicts(box):
    """Makes the options that load the supervisor `verdicts`."""

    def options(**settings):
        words = ["-s", box.supervisor("verdicts")]
        for key, value in settings.items():
            words += ["-p", f"{key}={value}"]
        return words

    return options
