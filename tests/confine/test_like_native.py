"""What works in a native run works where the monitor decides, and in a container."""

import os
import socket

import pytest
from harness.box import Outcome, python, sh
from harness.confine import ENGINES, confine, confined

each_engine = pytest.mark.parametrize("engine", ENGINES)
EVERY_OPEN = ["--write", ".", "--deny", "secret"]
HIDDEN = "import ctypes, os, socket; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)\n"


@each_engine
def test_a_program_that_may_be_run_but_not_read(box, engine):
    with open("/bin/echo", "rb") as echo:
        code = echo.read()
    own, roots = box.write("own", code, 0o111), box.write("d/roots", code, 0o711)
    if os.geteuid() == 0:
        os.chown(roots, 0, 0)
    for argv in ["./own", "a"], ["d/roots", "a"], sh("./own a & d/roots a; wait; ./own a; ./missing 2>&-; head -c1 own 2>&- | wc -c"):
        expected = confine(box, ["--write", "."], argv).stdout
        assert expected.startswith("a\n") and confine(box, EVERY_OPEN, argv, engine) == Outcome(0, expected, "")
    assert own.stat().st_mode & 0o777 == 0o111


@each_engine
def test_such_a_script_shows_nothing_of_a_denied_interpreter(box, engine):
    box.write("secret", "#!/bin/echo SECRET\n", 0o755)
    box.write("script", "#!./secret\n", 0o111)
    assert "SECRET" in box.native(sh("./script")).stdout
    assert "SECRET" not in confine(box, EVERY_OPEN, sh("./script"), engine).stdout
    assert (box.dir / "script").stat().st_mode & 0o777 == 0o111


DEEP = """
import os, shutil, subprocess
for _ in range(30):
    os.mkdir("d" * 200); os.chdir("d" * 200)
shutil.copy("/bin/echo", "tool")
subprocess.run(["./tool", "ran"])
for _ in range(30):
    print(os.listdir(), end=""); os.chdir("..")
print(os.path.exists("secret"))
subprocess.run(["rm", "-r", "d" * 200])
"""


@each_engine
def test_a_program_deeper_than_path_max(box, engine):
    expected = box.native(python(DEEP))
    assert expected.stdout.startswith("ran\n") and confine(box, EVERY_OPEN, python(DEEP), engine) == expected


@each_engine
def test_a_process_that_is_not_dumpable(box, engine):
    box.write("d/file", "")
    outside = box.write("outside", "")
    script = HIDDEN + """
fd = os.open("d/new", os.O_CREAT | os.O_WRONLY)
os.fchmod(fd, 0o600); os.utime(fd, (1, 1))
print(oct(os.fstat(fd).st_mode), os.listdir(os.open("d", os.O_RDONLY)) != [], os.dup(0) - fd)
print(socket.create_server(("127.0.0.1", 0)).getsockname()[0])
for fd in 99, os.open("outside", os.O_RDONLY):
    try: os.fchmod(fd, 0o600)
    except OSError as error: print(error.strerror)
"""
    outcome = confine(box, ["--write", "d", "--read", "outside", "--listen", "*"], python(script), engine)
    assert outcome.stdout == "0o100600 True 2\n127.0.0.1\nBad file descriptor\nPermission denied\n"
    assert outside.stat().st_mode & 0o777 == 0o644
    assert box.native(python(script)).stdout == outcome.stdout.removesuffix("Permission denied\n")


def test_listening_and_doctor_in_a_container(box):
    contained = [box.guest("in_container_x64")]
    script = "import socket, sys; s = socket.socket(); s.setsockopt(1, 25, b'lo'); sys.argv[1:] and s.bind((sys.argv[1], 0)); s.listen()"
    for address, status in (["127.0.0.1"], 0), ([], 1):  # with no bind, it would listen on every address
        assert box.native([*contained, *confined(box, ["--listen", "*"], python(script, *address))]).returncode == status
    weaker = [line.split()[1] for line in box.native([*contained, "chaperone", "doctor"]).stdout.splitlines() if line.startswith("weaker")]
    assert "pidfd_getfd" in weaker


MANY = """
import ctypes, socket, struct, sys
left, right = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
def at(data): keep.append(ctypes.create_string_buffer(data)); return ctypes.addressof(keep[-1])
def message(data, name=b""):
    return struct.pack("PIPNPNi4xI4x", at(name) if name else 0, len(name), at(struct.pack("PN", at(data), len(data))), 1, 0, 0, 0, 0)
keep = []
batch = [message(b"a"), message(b"bb"), message(b"ccc"), message(b"out", b"\\1\\0" + sys.argv[1].encode())]
vector = ctypes.create_string_buffer(b"".join(batch))
count = ctypes.CDLL(None).sendmmsg(left.fileno(), vector, 4, 0)
print(count, [struct.unpack_from("I", vector, 64 * i + 56)[0] for i in range(3)], [right.recv(9) for _ in range(min(count, 3))])
"""


def test_sendmmsg_sends_all_that_need_no_verdict(box):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        other.bind(str(box.dir / "other"))
        box.own(box.dir / "other")
        sent = " [1, 2, 3] [b'a', b'bb', b'ccc']\n"
        assert confine(box, [], python(MANY, "other")).stdout == "3" + sent
        other.setblocking(False)
        pytest.raises(BlockingIOError, other.recv, 9)
        assert box.native(python(MANY, "other")).stdout == "4" + sent


def test_what_wine_reserves_is_free(box):
    script = "import ctypes; print(hex(ctypes.CDLL(None).mmap(0x50000000, 0x18000000, 0, 0x104022, -1, 0)))"  # MAP_FIXED_NOREPLACE
    assert confine(box, [], python(script)) == Outcome(0, "0x50000000\n", "")


@each_engine
def test_a_create_rule_forgets_a_removed_name(box, engine):
    job = box.start(confined(box, ["--create", "t*"], sh("for t in t1 t2; do :>$t; done; rm t1; mv t2 t3; echo; read _; cat t1 t2 t3"), engine))
    job.stdout.readline()
    for name in "t1", "t2":
        box.write(name, "SECRET")
    (box.dir / "t3").write_text("own")
    assert job.communicate("\n")[0] == "own"


def test_many_rules_mean_what_few_do(box):
    denied = {"a/b.key": "*.key", "c/x1y": "x?y", "d/e/f": "d/**/f", "g/h": "./g", "i/j2": "i/j[0-9]", "k*": "k\\*", "l/m.n": "**/l/*.n"}
    for name in [*denied, "a/b.keys", "c/x12y", "gg", "i/jk", "kk"]:
        box.write(name, f"{name}\n")
    box.write("p", "".join(f"deny *.e{i}\ndeny /no/{i}/x\nenv V{i}=1\n" for i in range(5000)))
    options = ["--read", ".", "--profile", "p", *(f"--deny={glob}" for glob in denied.values())]
    job = sh('cat "$@" a/b.keys c/x12y gg i/jk kk; env | grep -c ^V', *denied)
    assert confine(box, options, job).stdout.split() == ["a/b.keys", "c/x12y", "gg", "i/jk", "kk", "5000"]


def test_removed_shared_memory_can_be_attached_while_it_lasts(box):
    script = """
import ctypes
libc = ctypes.CDLL(None); libc.shmat.restype = ctypes.c_ssize_t
segment = libc.shmget(0, 4096, 0o600)
first = libc.shmat(segment, None, 0); libc.shmctl(segment, 0, None); second = libc.shmat(segment, None, 0)
for place in first, second: print(libc.shmdt(ctypes.c_void_p(place)))
print(libc.shmat(segment, None, 0))
"""
    assert confine(box, [], python(script)) == box.native(python(script)) == Outcome(0, "0\n0\n-1\n", "")
