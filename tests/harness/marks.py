"""Marks that keep the default suite short."""

import pytest

# For a costly test whose outcome hardly depends on the user: its root half counts as slow.
mostly_as_user = pytest.mark.parametrize(
    "box",
    [pytest.param("root", marks=[pytest.mark.as_root, pytest.mark.slow]), "user"],
    indirect=True,
)

# For a test whose outcome does not depend on the user.
as_one_user = pytest.mark.parametrize("box", ["user"], indirect=True)
