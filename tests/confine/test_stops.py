"""Under Landlock, confine stops a command for little. --stats counts that."""

import pytest

from harness.box import sh

NAMES = 2500


def stops_of(box, *argv):
    outcome = box.chaperone("confine", "--stats", "--log", "log", "--write", "top", "--", *argv)
    assert outcome.returncode == 0, outcome.stderr
    stops = {event["cause"]: event["stops"] for event in box.events() if "cause" in event}
    (box.dir / "log").unlink()
    assert stops.pop("total") == sum(stops.values())
    return stops


@pytest.fixture
def tree(box):
    script = f"mkdir -p top/tree && cd top/tree && seq {NAMES - 1} | xargs touch"
    assert box.native(sh(script)).returncode == 0


def test_removing_stops_for_nothing_and_copying_once_a_name(box, tree):
    at_start = sum(stops_of(box, "cp", "top/tree/1", "top/one").values()) - 1
    assert at_start < 50
    assert sum(stops_of(box, "cp", "-r", "top/tree", "top/copy").values()) <= at_start + NAMES
    assert len(list((box.dir / "top/copy").iterdir())) == NAMES - 1
    assert sum(stops_of(box, "rm", "-r", "top/copy").values()) <= at_start
    assert not (box.dir / "top/copy").exists()


def test_a_link_stops_once_beside_other_processes_too(box, tree):
    stops = stops_of(box, *sh('cp -rs "$PWD/top/tree" top/links; true'))
    assert stops["symlinkat"] == NAMES - 1


def test_removals_stop_once_a_name_has_needed_the_gate(box, tree):
    stops = stops_of(box, *sh("chmod 700 top/tree && rm -r top/tree"))
    assert stops["unlinkat"] >= NAMES
