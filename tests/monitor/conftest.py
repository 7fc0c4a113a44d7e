"""Fixtures that repeat a test under each kind of supervision."""

import pytest

from harness.box import Argv, Box, Outcome


class Wrapper:
    """Runs commands under one kind of supervision, with events going to the file "log"."""

    def __init__(self, box: Box, name: str) -> None:
        self.name = name
        self._box = box
        never = ["-p", "calls=all", "-p", "errno=EIO", "-p", "nth=1000000000"]
        supervisor = {
            "none": [],
            "audit": ["-s", "audit"],
            "inject": ["-s", "inject", *never],
            "shred": ["-s", "shred", "-p", "period=0.01"],
            "lock_all": ["-s", box.supervisor("lock_all")],
        }[name]
        if name == "audit":
            box.env["CHAPERONE_RECORD_AFTER"] = "0"  # most programs here make few calls
        self._options = [*supervisor, "--log", box.dir / "log"]

    def __call__(self, argv: Argv) -> list[object]:
        return self._box.command(self._options, argv)

    def like_native(self, argv: Argv, *, launcher: Argv = (), **native) -> Outcome:
        """Checks that supervision changes nothing. `launcher` starts the command, or Chaperone."""
        expected = self._box.native([*launcher, *argv], **native)
        assert self._box.native([*launcher, *self(argv)], **native) == expected
        return expected


@pytest.fixture(params=["none", "audit", "inject", "shred", "lock_all"])
def wrap(request, box):
    return Wrapper(box, request.param)
