"""The inject supervisor fails exactly the calls that it is told to."""

import errno
import socket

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
    assert [event["action"] for event in box.events()] == (["deny"] * (5 - len(made)) or ["note"])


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


def chdirs(count):
    return attempts(*["os.chdir('.')"] * count)


@pytest.mark.parametrize(("nth", "hit"), [("2..4", "-xxx---"), ("2+3", "-x--x--"), ("1..5+2", "x-x-x--"), ("1,6+", "x----xx")])
def test_nth_takes_ranges_steps_and_lists(box, nth, hit):
    words = box.run(inject("calls=chdir", f"nth={nth}"), chdirs(7)).stdout.split()
    assert "".join("-" if word == "ok" else "x" for word in words) == hit


def test_a_probability_follows_its_seed(box):
    first, again, other = (
        box.run(inject("calls=chdir", "probability=0.3", f"seed={seed}"), chdirs(200)).stdout for seed in (5, 5, 6)
    )
    assert first == again != other
    assert 30 < first.count("EIO") < 90


def test_stacked_injects_count_the_same_calls(box):
    options = [*inject("calls=chdir", "nth=1"), "-s", "inject", "-p", "calls=chdir", "-p", "nth=3", "-p", "errno=ENOSPC"]
    assert box.run(options, chdirs(4)).stdout == "EIO ok ENOSPC ok\n"
    assert not any("where" in event for event in box.events())


def test_a_result_takes_the_place_of_the_call(box):
    assert box.run(inject("calls=getppid", "result=77"), python("import os; print(os.getppid())")).stdout == "77\n"


def test_short_transfers_move_only_what_they_report(box):
    script = """if True:
        import os
        fd = os.open("data", os.O_RDWR | os.O_CREAT)
        counts = os.write(fd, b"abcdef"), os.writev(fd, [b"gh", b"ijkl"])
        os.lseek(fd, 0, 0)
        print(*counts, os.read(fd, 9), os.read(fd, 9))
    """
    outcome = box.run(inject("calls=writeFd,readFd", "path=data", "short=3"), python(script))
    assert outcome.stdout == "3 3 b'abc' b'ghi'\n"
    assert (box.dir / "data").read_text() == "abcghi"


def test_a_delay_holds_up_only_its_own_call(box):
    script = "test -e slow & until grep -q delay log; do :; done; echo others; kill $!; wait $!; echo $?"
    assert box.run(inject("calls=fileProbe", "path=slow", "delay=50"), sh(script)).stdout == "others\n143\n"


def test_a_delayed_call_runs_afterwards(box):
    script = "import os, time; start = time.monotonic(); os.stat('log'); print(time.monotonic() - start >= 0.05)"
    assert box.run(inject("calls=fileProbe", "path=log", "delay=50ms"), python(script)).stdout == "True\n"


def test_a_signal_comes_with_the_call(box):
    outcome = box.run(inject("calls=chdir", "signal=USR1"), sh("trap 'echo caught' USR1; cd /; pwd"))
    assert outcome.stdout == "caught\n/\n"


def test_address_selects_connections(box):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        argv = attempts(*(f"import socket; socket.create_connection({each.getsockname()})" for each in (one, other)))
        outcome = box.run(inject("calls=netConnect", f"address=:{other.getsockname()[1]}", "errno=ETIMEDOUT"), argv)
    assert outcome.stdout == "ok ETIMEDOUT\n"


def test_with_no_match_it_names_the_siblings(box):
    outcome = box.run(["-s", "inject", "-p", "calls=unlink"], ["rm", box.write("a", "")])
    assert outcome.returncode == 0
    assert "nothing was injected" in outcome.stderr and "unlinkat" in outcome.stderr
