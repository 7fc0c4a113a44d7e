"""What the stress tests of `ulimit` have found."""

import pytest

from harness.box import Outcome, sh


def test_a_small_stack_is_enough(box):
    if box.stage.sanitized:
        pytest.skip("ASan's frames need a larger stack")
    argv = box.command(["-s", "raceguard"], ["echo", "ran"])
    assert box.native(["prlimit", "--stack=65536", *argv]) == Outcome(0, "ran\n", "")


def test_learn_names_the_limit_that_cut_its_profile_short(box):
    learn = [box.stage.chaperone, "learn", "-o", "profile", "--", *sh(": >new")]
    assert "File too large" in box.native(["prlimit", "--fsize=1", *learn]).stderr
    assert (box.dir / "profile").read_text() == ""
