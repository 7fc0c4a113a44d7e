"""set() and lockVal() on real programs. The guest checks its own registers and memory."""

import shutil

import pytest

from harness.box import Outcome

LONG = "a-good-deal-longer"
BEYOND_32_BITS = 2**32 + 5

# What the guest prints natively, and under the supervisor.
CASES = {
    "mkdir": ("short 755", f"{LONG} 700"),
    "symlink": ("short", LONG),
    "write": ("5 short", f"5 {LONG}"),
    "writev": ("5 short", f"5 {LONG}"),
    "ftruncate": ("1 100600", f"{BEYOND_32_BITS} 100600"),
    "setrlimit": ("40 50", "41 50"),
    "sendto": ("5 asked:short", f"5 other:{LONG}"),
    "sendmsg": ("5 asked:short", f"5 other:{LONG}"),
    "sendmmsg": ("2 5 5 asked:short asked:short", "1 5 0 asked:short"),
    "execve": ("short", f"{LONG} and-more"),
    "getppid": ("real", "changed"),
    "read": ("5 short", f"{len(LONG)} {LONG}"),
    "readv": ("5 short", f"{len(LONG)} {LONG}"),
    "recvmsg": ("5 short from short", f"{len(LONG)} {LONG} from ./{LONG}"),
    "recvmmsg": ("1 5 short from short", f"1 {len(LONG)} {LONG} from ./{LONG}"),
    "control-sent": ("control", "shown"),
    "control-received": ("control", "shown"),
    # readMemory and writeMemory stop where the program itself would.
    "memory": ("-9:short;" * 3, f"1818:{LONG};1808:{LONG[:8]};808:{LONG[:8]};"),
    "getsockname": ("short", f"./{LONG}"),
    "fstat": ("5 100600", f"{BEYOND_32_BITS} 100600"),
}


def empty(directory):
    for path in directory.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize("case", CASES)
def test_the_new_value_counts_and_leaves_no_trace(box, width, case):
    native, changed = CASES[case]
    argv = [box.guest("rewritten" + width), case]
    assert box.native(argv) == Outcome(0, native, "")
    for where in ([], ["fork"]):
        empty(box.dir)
        outcome = box.run(["-s", box.supervisor("rewrite")], [*argv, *where])
        assert outcome == Outcome(0, changed, ""), where


def test_a_rewrite_is_an_event_in_a_log_file(box, width):
    options = ["-s", box.supervisor("rewrite"), "--log", "log"]
    box.run(options, [box.guest("rewritten" + width), "mkdir"])
    [event] = box.events()
    assert (event["action"], event["path"]) == ("rewrite", str(box.dir / LONG))
