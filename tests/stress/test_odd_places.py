"""Odd names, odd directories and tight limits: the program sees what it sees natively."""

import random

import pytest

from harness.box import python, sh
from harness.supervision import supervised

PRELUDE = r"""
import errno, os, random, sys
def attempt(call, *args, **options):
    try:
        call(*args, **options)
        print(call.__name__, "ok")
    except OSError as error:
        print(call.__name__, errno.errorcode[error.errno])
def create(name):
    os.close(os.open(name, os.O_WRONLY | os.O_CREAT))
def read(name):
    os.close(os.open(name, os.O_RDONLY))
def use(name):
    other = name[:-1] + (b"2" if name.endswith(b"1") else b"1")
    for call in os.stat, create, read, os.utime, os.listdir:
        attempt(call, name)
    attempt(os.chmod, name, 0o600)
    attempt(os.rename, name, other)
    attempt(os.symlink, os.path.basename(other), name)
    attempt(read, name)
    attempt(os.unlink, name)
    attempt(os.link, other, name)
    attempt(os.unlink, name)
    attempt(os.unlink, other)
    attempt(os.mkdir, name)
    attempt(os.rmdir, name)
"""

SCRIPTS = {
    "long-names": r"""
for size in 254, 255, 256, 4095, 4096, 70000:
    use(b"n" * size)
for size in 4094, 4095, 4096, 4097:
    use(b"." + b"/" * (size - 2) + b"f")
create(b"file")
os.symlink("loop", "loop")
for name in b"file/inside", b"loop/inside", b"absent/inside":
    use(name)
""",
    "long-paths": r"""
here, path = len(os.getcwdb()) + 1, b""
while len(path) < 3850:
    path += b"d" * 49 + b"/"
    os.mkdir(path)
for size in 4094 - here, 4095 - here, 4096 - here, 4097 - here, 4094, 4095, 4096:
    print(size + here)
    use(path.ljust(size, b"f"))
""",
    "deep-directory": r"""
for depth in range(40):
    os.mkdir("d" * 250)
    os.chdir("d" * 250)
    if depth in (14, 15, 16, 39):
        print(depth)
        use(b"file")
        use(b"../file")
""",
    "odd-bytes": r"""
random.seed(int(sys.argv[1]))
parts = [b"\n", b"\r", b"\x1b[2J", b"\x1b]0;x\x07", b"\xff", b"\xc3", b"\xc2\x9b", b"\xed\xa0\x80",
         b"\xe2\x80\xae", b'"', b"\\", b"*", b"[", b"{}", b"%s", b" (deleted)", b" ", b"#", b"~"]
for name in parts + [b"".join(random.choices(parts, k=5)) for _ in range(20)]:
    use(name)
    os.mkdir(name)
    os.chdir(name)
    use(name)
    os.chdir("..")
""",
    "deleted-directory": r"""
os.makedirs("outer/gone")
os.chdir("outer/gone")
os.rmdir("../gone")
use(b"file")
use(b"../file")
os.rmdir("../../outer")
use(b"../file")
use(b"../../file")
attempt(os.getcwd)
print(os.spawnv(os.P_WAIT, "/bin/true", ["true"]))
""",
}

CHROOTED = r"""
os.makedirs("jail/etc")
os.symlink("/etc", "jail/link")
os.chroot("jail")
use(b"outside")
os.chdir("/")
for name in b"/file", b"/../../file", b"/link/file", b"etc/../../file", b"/proc/self/file":
    use(name)
if os.fork() == 0:
    use(b"/child")
    os._exit(0)
os.wait()
"""


def compare(box, supervision, argv, **start):
    expected = box.native(argv, **start)
    assert (expected.returncode, expected.stderr) == (0, "")
    box.native(["find", ".", "-mindepth", "1", "-delete"])
    outcome = box.native(supervised(box, supervision, argv), **start)
    # Python's own clean-up cannot go so deep.
    box.native(["find", ".", "-mindepth", "1", "-delete"])
    assert (outcome.returncode, outcome.stderr) == (0, "")
    assert outcome.stdout.splitlines() == expected.stdout.splitlines()
    log = (box.dir.parent / "out/log").read_bytes()
    assert len(box.events("../out/log")) == log.count(b"\n") and b"\x1b" not in log


@pytest.mark.parametrize("script", SCRIPTS)
def test_odd_places(box, supervision, script, seed):
    compare(box, supervision, python(PRELUDE + SCRIPTS[script], seed))


@pytest.mark.parametrize("box", ["root"], indirect=True)
def test_a_chrooted_program(box, supervision):
    if supervision.startswith("confine"):
        pytest.skip("confine takes away the right to chroot")
    compare(box, supervision, python(PRELUDE + CHROOTED))


def test_odd_names_reach_a_terminal_as_text(box, seed):
    argv = python(PRELUDE + SCRIPTS["odd-bytes"], seed)
    outcome = box.run(["-s", "audit", "-p", "calls=file"], argv)
    assert outcome.returncode == 0
    lines = outcome.stderr.removesuffix("\n").split("\n")
    assert all(line.startswith("chaperone: ") and line.isprintable() for line in lines)


LIMITS = {
    "NOFILE": [4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 24, 32],
    "FSIZE": [0, 1, 4096, 65536],
    "AS": [size << 20 for size in (4, 6, 8, 12, 16, 24, 32, 48, 64)],
    "DATA": [size << 10 for size in (512, 768, 1024, 2048, 4096)],
    "STACK": [size << 10 for size in (32, 64, 128, 256)],
    "NPROC": [0],
    "SIGPENDING": [0],
    "MEMLOCK": [0],
}
JOB = ": >a; mv a b; chmod 600 b; rm b; echo done"

REFUSED, NOT_LOADED, KILLED = [125], [127], [-9]
PROGRAMS_OWN = [0, 1, 2, 127]  # the program ran, and met errors
NO_REGION = ("cannot lock or replace arguments", PROGRAMS_OWN)
NO_MEMORY = ("out of memory", REFUSED + KILLED)

# Whose limit it is, the value from which the run must be like a native one, and what Chaperone may
# say below that value, with which status. Any other limit must make no difference.
SHORTAGES = {
    ("chaperone", "NOFILE"): (
        10,
        [
            ("Too many open files", REFUSED),
            ("run out of descriptors", PROGRAMS_OWN),
            ("cannot tell which files", KILLED),  # confine ends a program that it cannot check
            NO_REGION,
        ],
    ),
    ("chaperone", "FSIZE"): (65536, [("File too large", PROGRAMS_OWN)]),
    ("chaperone", "AS"): (
        48 << 20,
        [
            ("chaperone: error while loading", NOT_LOADED),
            ("chaperone: cannot load supervisor", REFUSED),
            NO_MEMORY,
            NO_REGION,
        ],
    ),
    ("program", "AS"): (16 << 20, [NO_REGION]),
    ("chaperone", "DATA"): (2 << 20, [NO_MEMORY]),
    ("chaperone", "STACK"): (64 << 10, [("needs a ulimit -s", KILLED)]),
    ("chaperone", "NPROC"): (1, [("cannot start the monitor", REFUSED)]),
}


def take_log(box):
    log = box.dir.parent / "out/log"
    text = log.read_text() if log.exists() else ""
    log.unlink(missing_ok=True)
    return text


@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.parametrize("who", ["chaperone", "program"])
def test_tight_limits(box, supervision, who, name, seed, sized):
    """The job goes as it does natively, or Chaperone names the shortage that this limit causes."""
    values = LIMITS[name]
    enough, shortages = SHORTAGES.get((who, name), (0, []))
    for value in sized([random.Random(seed).choice(values)], values):
        limit = ["prlimit", f"--{name.lower()}={value}"]
        expected = box.native([*limit, *sh(JOB)])
        if who == "chaperone":
            outcome = box.native([*limit, *supervised(box, supervision, sh(JOB))])
        else:
            outcome = box.native(supervised(box, supervision, [*limit, *sh(JOB)]))
        said = outcome.stderr + take_log(box)
        assert "crashed" not in said, value
        if value >= enough:
            assert outcome == expected, value
        elif outcome != expected:
            allowed = [status for cause, statuses in shortages if cause in said for status in statuses]
            assert outcome.returncode in allowed, (value, said)
