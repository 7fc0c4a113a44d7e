"""The inject supervisor fails exactly the calls that it is told to."""

import errno

import pytest

from harness.box import Outcome, python, sh
from harness.processor import MKDIR, RENAME


def inject(*parameters):
    options = ["--log", "log", "-s", "inject"]
    for parameter in parameters:
        options += ["-p", parameter]
    return options


def attempts(*statements):
    """A command that prints "ok" or the errno for each Python statement, on one line."""
    script = """if True:
        import errno, os, sys
        def attempt(statement):
            try:
                exec(statement)
            except OSError as error:
                return errno.errorcode[error.errno]
            return "ok"
        print(*map(attempt, sys.argv[1:]))
    """
    return python(script, *statements)


def test_only_the_named_calls_fail_and_they_do_not_run(box):
    argv = attempts("os.mkdir('a')", "os.symlink('a', 'b')", "os.rename('b', 'c')")
    outcome = box.run(inject(f"calls={MKDIR},{RENAME}", "errno=EROFS"), argv)
    assert outcome == Outcome(0, "EROFS ok EROFS\n", "")
    assert sorted(path.name for path in box.dir.iterdir()) == ["b", "log"]
    assert box.native(sh('rm b; "$@"', *argv)).stdout == "ok ok ok\n"


def test_calls_takes_a_class(box):
    argv = attempts("import socket; socket.socket()", "os.mkdir('a')")
    assert box.run(inject("calls=net", "errno=EMFILE"), argv).stdout == "EMFILE ok\n"


@pytest.mark.parametrize("code", ["ENOSPC", errno.ENOSPC], ids=["name", "number"])
def test_a_program_sees_the_error_as_the_real_one(box, code):
    real = box.native(sh("/bin/echo a >/dev/full"))
    assert real.returncode == 1
    options = inject("calls=write", f"errno={code}", "nth=1")
    assert box.run(options, sh("/bin/echo a >file")) == real


@pytest.mark.parametrize(
    "parameters, made",
    [([], ""), (["nth=1"], "bcde"), (["nth=3"], "abde"), (["nth=3+"], "ab"), (["nth=6"], "abcde")],
    ids=["default", "1", "3", "3+", "6"],
)
def test_nth_counts_over_the_whole_tree(box, parameters, made):
    script = "mkdir a; sh -c 'mkdir b'; mkdir c d; mkdir e"
    box.run(inject(f"calls={MKDIR}", "errno=EIO", *parameters), sh(script))
    assert "".join(sorted(path.name for path in box.dir.iterdir() if path.is_dir())) == made
    assert len(box.events()) == 5 - len(made)


@pytest.mark.parametrize(
    "glob, expected",
    [
        ("*.key", "EIO ok EIO ok"),
        ("inner/*.txt", "ok ok ok EIO"),
        ("**/inner", "ok ok EIO EIO"),
        ("{dir}/a.*", "EIO EIO ok ok"),
    ],
)
def test_path_selects_by_name(box, glob, expected):
    names = ["a.key", "a.txt", "inner/a.key", "inner/a.txt"]
    for name in names:
        box.write(name, "")
    options = inject("calls=openat", "errno=EIO", f"path={glob.format(dir=box.dir)}")
    assert box.run(options, attempts(*(f"open('{n}')" for n in names))).stdout == expected + "\n"


def test_path_follows_directory_descriptors_and_links(box):
    box.write("inner/target", "")
    (box.dir / "link").symlink_to("inner/target")
    argv = attempts("os.open('target', 0, dir_fd=os.open('inner', 0))", "open('link')")
    outcome = box.run(inject("calls=openat", "errno=EIO", "path=inner/target"), argv)
    assert outcome.stdout == "EIO EIO\n"


def test_path_selects_by_descriptor_and_nth_counts_only_matches(box):
    names = ["other", "data", "other", "data", "data"]
    argv = attempts(*(f"open('{name}', 'ab', 0).write(b'x')" for name in names))
    outcome = box.run(inject("calls=write", "errno=ENOSPC", "path=data", "nth=2"), argv)
    assert outcome.stdout == "ok ok ok ENOSPC ok\n"
    assert (box.dir / "data").read_text() == "xx"


@pytest.mark.parametrize("guest", ["legacy_gate32", "legacy_gate"], ids=["i386", "int80"])
def test_i386_calls_can_be_failed(box, guest):
    box.write("present", "")
    outcome = box.run(inject("calls=stat,connect", "errno=EIO"), [box.guest(guest)])
    assert outcome == Outcome(0, "stat64 EIO\nconnect EIO\n", "")


def test_each_injection_is_a_deny_event(box):
    box.run(inject(f"calls={MKDIR}", "errno=EDQUOT", "nth=2+"), ["mkdir", "a", "b", "c"])
    keys = ["supervisor", "action", "syscall", "errno", "path"]
    assert [[event[key] for key in keys] for event in box.events()] == [
        ["inject", "deny", MKDIR, "EDQUOT", str(box.dir / name)] for name in "bc"
    ]


def test_without_a_log_an_injection_is_a_line_on_standard_error(box):
    outcome = box.run(["-s", "inject", "-p", f"calls={MKDIR}"], attempts("os.mkdir('a')"))
    [line] = outcome.stderr.splitlines()
    assert all(word in line for word in ("inject", "deny", "mkdir", "EIO"))


@pytest.mark.parametrize(
    "parameters, named",
    [
        ([], "calls"),
        (["calls=wirte"], "wirte"),
        (["calls=write", "errno=ENOPE"], "ENOPE"),
        (["calls=write", "errno=0"], "errno"),
        (["calls=write", "errno=4096"], "4096"),
        (["calls=write", "nth=0"], "nth"),
        (["calls=write", "nth=-1"], "nth"),
        (["calls=write", "nth=3x"], "3x"),
        (["calls=write", "nth=99999999999999999999"], "nth"),
        (["calls=write", "when=3"], "nth"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_bad_parameter_stops_chaperone_before_the_program(box, parameters, named):
    outcome = box.run(inject(*parameters), ["mkdir", "started"])
    [line] = outcome.stderr.splitlines()
    assert (outcome.returncode, outcome.stdout) == (125, "")
    assert named in line
    assert not (box.dir / "started").exists()
