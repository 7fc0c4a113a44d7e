"""Runs the GoogleTest binary, so that it too runs as both users and under the sanitizers."""

import re

import pytest


@pytest.mark.timeout(300)
def test_unit_tests_pass(box):
    outcome = box.native([box.stage.tests / "unit_tests", "--gtest_brief=1"])
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert re.search(r"\[  PASSED  \] [1-9]", outcome.stdout), "no unit test ran"
