"""No wait of the monitor's is endless, and none that runs out lets a call through."""

import errno
import os

import pytest

as_root = pytest.mark.parametrize("box", [pytest.param("root", marks=pytest.mark.as_root)], indirect=True)


def stalled(box, options, call):
    for door, link in [("door0", "link"), ("door1", "new")]:
        box.write(door, "")
        (box.dir / link).symlink_to(door)
    outcome = box.run(["--log", "log", *options], [box.guest("stalled"), call])
    if outcome.returncode == 77:
        pytest.skip("this kernel has no userfaultfd")
    assert (outcome.returncode, outcome.stderr) == (0, "")
    return int(outcome.stdout)


@as_root
def test_a_made_call_does_not_overtake_a_stalled_lookup(box):
    assert stalled(box, ["-s", box.supervisor("swap_link")], "setxattr") == errno.ENOSYS
    assert os.listxattr(box.dir / "door1") == [] and "stalled" in box.events()[0]["message"]


@as_root
def test_with_no_such_lookup_it_is_made(box):
    assert stalled(box, ["-s", box.supervisor("swap_link")], "pwrite") == 0
    assert os.readlink(box.dir / "link") == "door1"


@as_root
def test_a_thread_that_never_stops_costs_one_call_and_not_the_monitor(box):
    switch = ["-s", box.supervisor("verdicts"), "-p", "mode=switch", "-p", f"to={box.supervisor('deny_path')}"]
    assert stalled(box, switch, "pwrite") == errno.EBUSY
    assert "stalled" in box.events()[0]["message"]
