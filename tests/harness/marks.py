"""Marks that keep the default suite short."""

import os

import pytest

# For a costly test whose outcome hardly depends on the user: its root half counts as slow.
mostly_as_user = pytest.mark.parametrize(
    "box",
    [pytest.param("root", marks=[pytest.mark.as_root, pytest.mark.slow]), "user"],
    indirect=True,
)

# For a test whose outcome does not depend on the user.
as_one_user = pytest.mark.parametrize("box", ["user"], indirect=True)


def not_in_container(reason: str) -> pytest.MarkDecorator:
    """For a test that needs what `./dev test-container` takes away."""
    return pytest.mark.skipif("CHAPERONE_TEST_CONTAINER" in os.environ, reason=f"in a container, {reason}")
