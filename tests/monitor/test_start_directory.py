"""The monitor does not hold on to the directory where it was started."""

from pathlib import Path

import pytest

from harness.box import Outcome, sh


def test_the_start_directory_can_be_unmounted(box):
    launcher = ["unshare", "--user", "--map-root-user", "--mount"]
    if box.native([*launcher, "true"]).returncode != 0:
        pytest.skip("this user cannot make user and mount namespaces")
    launcher += sh('mkdir -p disk && mount -t tmpfs none disk && cd disk && exec "$@"')
    assert "busy" in box.native([*launcher, "umount", box.dir / "disk"]).stderr

    argv = sh("cd .. && umount disk")
    for command in (argv, box.command(["-s", "audit", "-p", "calls=mkdir"], argv)):
        outcome = box.native([*launcher, *command])
        assert outcome.returncode == 0, outcome.stderr


def test_a_start_directory_that_was_removed_still_anchors_names(box):
    box.write("next.so", Path(box.supervisor("rewrite")).read_bytes())
    options = ["-s", box.supervisor("verdicts"), "-p", "mode=switch", "-p", "to=../next.so"]
    command = box.command(options, [box.guest("steps"), "sid", "ppid"])
    outcome = box.native(sh('mkdir gone && cd gone && rmdir ../gone && exec "$@"', *command))
    assert outcome == Outcome(0, "ESRCH\nchanged\n", "")
