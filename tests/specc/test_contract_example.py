"""Each rule of example.sup, which shows the whole language at a glance, acts."""

import signal
import socket
from pathlib import Path

import pytest

from harness.box import python, sh

pytestmark = pytest.mark.xdist_group("contract_example")

EXAMPLE = Path(__file__).with_name("example.sup")

ATTEMPT = """
import ctypes, errno, os, socket, sys
def attempt(code):
    try:
        exec(code)
        return "ok"
    except OSError as error:
        return errno.errorcode[error.errno]
print(*map(attempt, sys.argv[1:]))
"""


@pytest.fixture
def options(box, compiled):
    box.write("scratch/old", "old")
    box.write("keys/key", "key")
    return compiled(EXAMPLE, scratch="scratch", secrets=box.dir / "keys")


def denials(box):
    return [(event["syscall"], event["where"]) for event in box.events() if event["action"] == "deny"]


def test_forbidden_calls_fail(box, options):
    attempts = python(ATTEMPT, "socket.socket().bind(('127.0.0.1', 0))", "socket.socket()")
    assert box.native(attempts).stdout == "ok ok\n"
    assert box.run(options, attempts).stdout == "EPERM ok\n"
    assert box.run(options, python(ATTEMPT, "socket.socket(socket.AF_PACKET)")).stdout == "EPERM\n"
    assert denials(box) == [("bind", "example.sup:14"), ("socket", "example.sup:14")]


def test_only_new_files_and_those_in_scratch_can_be_written(box, options):
    kept = box.write("kept", "kept")
    (box.dir / "scratch/link").symlink_to(kept)
    # Without -p, a root shell that is told another real user id would become that user.
    script = ["sh", "-pc", "for f in kept scratch/link scratch/../kept scratch/old new; do echo x >$f; done"]
    box.run(options, script)
    assert [(box.dir / name).read_text() for name in ("kept", "scratch/old", "new")] == ["kept", "x\n", "x\n"]
    assert denials(box) == [("openat", "example.sup:15")] * 3
    box.native(script)
    assert kept.read_text() == "x\n"


def test_a_file_is_redirected_and_a_result_is_faked(box, options):
    outcome = box.run(options, sh("cd /etc; cat ./hostname; id -ru"))
    assert outcome.stdout == Path("/etc/debian_version").read_text() + "4242\n"


def test_a_process_that_opens_too_many_files_is_killed(box, options):
    opener = "import sys\nfor _ in range(int(sys.argv[1])): open('/dev/null').close()"
    assert box.run(options, sh('"$@"; "$@"', *python(opener, 800))).returncode == 0
    assert box.run(options, python(opener, 1100)).returncode == -signal.SIGKILL
    note, kill = (event for event in box.events() if event["action"] != "rewrite")
    assert note["message"] == "1001 files, the last /dev/null"
    assert (kill["action"], kill["where"]) == ("kill", "example.sup:19")


def test_the_network_is_cut_off_after_a_secret_was_read(box, options):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"socket.socket().connect({server.getsockname()})"
        read = "open('keys/key').close()"
        attempts = python(ATTEMPT, connect, read, "os.getppid()", connect, connect)
        assert box.native(attempts).stdout == "ok ok ok ok ok\n"
        assert box.run(options, attempts).stdout == "ok ok ok EACCES EACCES\n"

        # A child inherits the history, and a parent does not get its child's.
        later = python(ATTEMPT, connect)
        assert box.run(options, sh('read k <keys/key; "$@"; :', *later)).stdout == "EACCES\n"
        assert box.run(options, sh('cat keys/key; "$@"', *later)).stdout == "keyok\n"
