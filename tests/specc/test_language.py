"""Expressions, state, built-ins, actions and faults, through language.sup."""

import errno
import os
import signal
import socket
import struct
from pathlib import Path

import pytest

from harness.box import python, sh
from harness.marks import as_one_user
from harness.raw_calls import call, make_calls

pytestmark = pytest.mark.xdist_group("language")

SPEC = Path(__file__).with_name("language.sup")


def line_of(text):
    lines = SPEC.read_text().splitlines()
    return f"language.sup:{next(n for n, line in enumerate(lines, 1) if text in line)}"


@pytest.fixture
def scenes(box, compiled):
    def run(*numbers, **settings):
        return make_calls(box, compiled(SPEC, **settings), [call("", "getsid", n) for n in numbers])

    return run


@as_one_user
def test_ints_and_strings(scenes, notes):
    scenes(1)
    assert notes() == [
        "3 -1 17 -5 13 20",
        "true true y",
        "12 name.txt dir 8 -1",
        "name.txt dir true true",
        "-11 5! {} true",
        '{}1*/ \\"); //\nA\0??/',
        '-3 false a "b" {1, 5} true getsid',
    ]


@as_one_user
def test_sets_maps_and_loops(scenes, notes):
    scenes(2)
    assert notes() == ["{a, b} {b, c, d} {1: false, 2: true} {t: 3} 2", "true false 2 9 2", "800 0"]


@as_one_user
def test_parameters(box, compiled, scenes, notes):
    scenes(1, number="0x10", flag="true", text="", numbers="9, EIO")
    assert notes()[-1] == "16 true  {5, 9} true getsid"
    assert "-p number=-3        a number" in box.chaperone("list", compiled(SPEC)[-1]).stdout
    for bad, cause in [
        ({"number": "ten"}, "'number' cannot be 'ten'"),
        ({"numbr": "1"}, "the parameters are"),
        ({"globs": "[a"}, "not closed"),
        ({"nets": "127.0.0.0/99"}, "127.0.0.0/99"),
        ({"next": "nobody"}, "unknown supervisor 'nobody'"),
    ]:
        outcome = box.run(compiled(SPEC, **bad), ["echo", "ran"])
        assert (outcome.returncode, outcome.stdout) == (125, "")
        assert cause in outcome.stderr


def test_state_is_copied_at_fork_and_shared_state_is_not(box, compiled):
    script = """
import os
print(os.getsid(3))
if os.fork() == 0:
    print(os.getsid(3))
    os._exit(0)
os.wait()
print(os.getsid(3))
"""
    assert box.run(compiled(SPEC), python(script)).stdout.split() == ["101", "202", "203"]


def test_the_caller(box, scenes, notes):
    scenes(4)
    pid = box.events()[0]["pid"]
    assert notes() == [f"{pid} {pid} {box.uid} {box.uid} {box.gid} {box.gid} {box.guest('raw_calls')}"]


def test_actions(box, compiled, scenes, notes):
    assert scenes(8) == [1]
    assert notes() == ["first"]
    calls = [call("", "getsid", 5), call("", "getpgid", 0), call("", "getsid", 8)]
    switched = make_calls(box, compiled(SPEC), calls)
    assert switched[1] == -errno.EIO and switched[2] != 1
    assert box.run(compiled(SPEC), python("import os; os.getsid(7)")).returncode == -signal.SIGTERM
    assert box.events()[-1]["message"] == "scene 7"


@as_one_user
@pytest.mark.parametrize(
    ("scene", "rule", "cause"),
    [
        (10, "n == 10", "division by zero"),
        (11, "getsid(11)", "no key 'z'"),
        (12, "n == 12", "64 bits"),
        (13, "n == 13", "needs an errno"),
        (14, "getsid(14)", "does not exist"),
        (15, "getsid(15)", "limit of 64 MiB"),
        (17, "getsid(17)", "map is full"),
    ],
)
def test_a_fault_denies_the_call_and_names_the_rule(box, scenes, scene, rule, cause):
    assert scenes(scene, 8) == [-errno.EPERM, 1]
    event = box.events()[0]
    assert (event["action"], event["where"]) == ("deny", line_of(rule))
    assert cause in event["message"]


def test_a_fault_after_the_call_kills(box, compiled):
    assert box.run(compiled(SPEC), python("import os; os.getsid(16)")).returncode == -signal.SIGKILL
    assert box.events()[0]["where"] == line_of("n == 16")


@as_one_user
@pytest.mark.slow
def test_a_flood_of_matches_pushes_none_out(box, compiled):
    first = 1 << 24
    calls = [call("", "getpgid", first + n) for n in range(10_001)]
    calls += [call("", "getpgid", first), call("", "sched_getscheduler", first)]
    *flood, overflow, again, last = make_calls(box, compiled(SPEC), calls)
    assert set(flood) == {-errno.ESRCH}
    assert (overflow, again, last) == (-errno.EPERM, -errno.ESRCH, -errno.EACCES)
    assert "too many open matches" in box.events()[0]["message"]


def test_paths_and_facts(box, compiled, notes, width):
    box.write("d/key.pem", "12345", mode=0o640)
    (box.dir / "d/link").symlink_to("key.pem")
    calls = [call(width, "access", name, 1) for name in ("d/./link", "dd")]
    calls += [call(width, "open", "d/link", 0), call(width, "fsync", 3), call(width, "fsync", 9)]
    make_calls(box, compiled(SPEC), calls, width)
    assert [note.replace(f"{box.dir}/", "@") for note in notes()] == [
        "@d/key.pem @d/link d/./link",
        "true true false true false false",
        f"{box.uid} {box.gid} {0o640} 1 5 true",
        "true false true true true",
        "@dd @dd dd",
        "false false false false false false",
        "false true false false false",
        "@d/key.pem true true",
        " false false",
    ]


def test_an_after_rule_knows_the_file_that_was_behind_a_descriptor(box, compiled, notes):
    box.write("closed", "")
    make_calls(box, compiled(SPEC), [call("", "open", "closed", 0), call("", "close", 3)])
    assert notes() == ["closed"]


def test_no_spelling_gets_around_a_name(box, compiled, notes):
    box.write("d/file", "")
    unix = struct.pack("=H", socket.AF_UNIX) + b"./o/socket"
    mapped = struct.pack("=H", socket.AF_INET6) + struct.pack(">H14xH4B4x", 3, 0xFFFF, 127, 0, 0, 1)
    calls = [call("", "symlink", "d", "o")]
    calls += [call("", "access", name, 2) for name in ("o/file", "/proc/net/tcp", "/proc/self/maps")]
    calls += [call("", "connect", 77, address, len(address)) for address in (unix, mapped)]
    make_calls(box, compiled(SPEC), calls)
    assert notes() == [
        "false false false false",
        "false false true false",
        "false false false true",
        "true false",
        "false true",
    ]


def test_addresses(box, compiled, notes):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = """
from socket import *
socket(AF_UNIX).connect("s")
socket().connect(("127.0.0.9", 1))
client = create_connection(("127.0.0.1", 2))
client.sendmsg([b"a"])
"""
        assert box.run(compiled(SPEC, number=server.getsockname()[1]), python(script)).stderr == ""
        with server.accept()[0] as connection:
            assert connection.recv(100) == b"changed"
    mapped = struct.pack("=H", socket.AF_INET6) + struct.pack(">H14xH4B4x", 1, 0xFFFF, 127, 0, 0, 1)
    make_calls(box, compiled(SPEC), [call("", "connect", 0, mapped, len(mapped))])
    assert notes() == [f"{box.dir}/s -1", "127.0.0.9 true false", "127.0.0.1 true false"]


def test_arguments_and_results_can_be_set(box, compiled, notes):
    box.write("file", "quiet")
    script = sh("/bin/echo edit a b; echo shout; dd if=file status=none; echo; umask 0; umask")
    assert box.native(script).stdout == "edit a b\nshout\nquiet\n0000\n"
    assert box.run(compiled(SPEC), script).stdout == "new b last\nSHOUTED\nhush\n0077\n"
    assert notes() == ["4 edit"]

    box.write("sized", "")
    words = ", ".join(map(str, call("", "stat", 'b"sized"', "status")))
    script = f"""
import ctypes
status = (ctypes.c_long * 18)()
ctypes.CDLL(None).syscall({words})
print(status[6])
"""
    assert box.run(compiled(SPEC), python(script)).stdout == "12345\n"
    assert make_calls(box, compiled(SPEC), [call("", "dup", 77)]) == [-errno.EMFILE]


def test_a_sequence_carries_a_path_by_its_meaning(box, compiled):
    box.write("d/gone", "")
    calls = [("chdir", "d"), ("unlink", "gone"), ("chdir", ".."), ("mkdir", "gone"), ("mkdir", "d/gone")]
    results = make_calls(box, compiled(SPEC), [call("", *words) for words in calls])
    assert results == [0, 0, 0, 0, -errno.EEXIST]
    assert box.events()[0]["message"] == f"{box.dir}/d/gone was a file"


def test_a_bad_pointer_gets_the_kernels_answer(box, compiled, width):
    calls = [call(width, "access", 1, 1), call(width, "connect", 0, 1, 16), call(width, "stat", 1, 1)]
    assert make_calls(box, compiled(SPEC), calls, width) == [-errno.EFAULT] * 3
    assert box.events() == []


ALLOW_LIST = """
import linux;
supervisor AllowList {
  state bool armed = false;
  on default when armed { abort(ENOTSUP); }
  on getppid { armed = true; }
  on getpid || write || newfstatat || fstat || brk || exit_group {}
  on getsid(n) when n == 0 {}
  on fileRename(from) when from.raw == "mine" {}
}
"""


def test_default_handles_what_no_rule_matched(box, compiled):
    box.write("mine", "")
    box.write("other", "")
    calls = [("getppid",), ("getpid",), ("getsid", 0), ("getsid", 1), ("getuid",)]
    calls += [("renameat2", -100, "mine", -100, "other", 2), ("rename", "mine", "other")]
    results = make_calls(box, compiled(ALLOW_LIST), [call("", *words) for words in calls])
    assert [min(result, 0) for result in results] == [0, 0, 0, *[-errno.ENOTSUP] * 3, 0]
    assert not os.path.exists(box.dir / "mine")


DOORS = """
import linux;
supervisor Doors {
  on fileOpen(f) when f == "door1" { abort(EACCES); }
  on netConnect(to) when to.path == "s/door1" { abort(EACCES); }
}
"""


@as_one_user
@pytest.mark.parametrize("race", ["thread", "symlink", "sendmmsg"])
def test_the_compiler_locks_what_a_verdict_depends_on(box, compiled, race):
    box.write("door0", "")
    box.write("door1", "x")
    for directory in "abs":
        box.write(f"{directory}/keep", "")
    (box.dir / "a/link").symlink_to("../door0")
    (box.dir / "b/link").symlink_to("../door1")
    outcome = box.run(compiled(DOORS), [box.guest("race"), race, 2000])
    allowed, refused, reached = map(int, outcome.stdout.split())
    assert allowed > 0 and refused > 0 and reached == 0
    assert box.native([box.guest("race"), race, 1_000_000]).stdout.split()[2] == "1"


@as_one_user
def test_both_supervisors_of_a_choice_are_loaded_at_the_start(box, compiled):
    spec = 'supervisor T { on getsid { switchTo(pid > 0 ? "audit" : "./late.so"); } }'
    outcome = box.run(compiled(spec), ["true"])
    assert outcome.returncode == 125 and "late.so" in outcome.stderr
