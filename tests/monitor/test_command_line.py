"""The command line: what it accepts, and how it turns down the rest."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.box import NO_LEAK_CHECK, Outcome, python, sh
from harness.marks import mostly_as_user

TOUCH = ["touch", "started"]


def assert_refused(box, outcome, cause, status=125):
    assert (outcome.returncode, outcome.stdout) == (status, "")
    assert re.fullmatch("chaperone: [^\n]+\n", outcome.stderr)
    assert cause in outcome.stderr
    assert not (box.dir / "started").exists()


def build_library(box, source, *compiler):
    command = [*compiler, "-shared", "-fPIC", "-o", box.dir / "made.so", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    (box.dir / "made.so").chmod(0o755)


def test_a_good_command_line_starts_the_program_silently(box):
    assert box.run([], TOUCH) == Outcome(0, "", "")
    assert (box.dir / "started").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "no subcommand"),
        ("walk", "unknown subcommand 'walk'"),
        ("run", "needs a command"),
        ("run -s audit --", "needs a command"),
        ("run -s", "is missing"),
        ("attach", "needs a process id"),
        ("attach 12x", "not a process id"),
        ("attach 1073741824", "1073741824"),
        ("list nonesuch", "unknown supervisor"),
        ("doctor now", "no arguments"),
    ],
)
def test_an_incomplete_command_line(box, words, cause):
    assert_refused(box, box.chaperone(*words.split()), cause)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--nonesuch", "--nonesuch"),
        ("-s nonesuch", "one of: anomaly, audit, "),
        ("-s audit -p nonesuch=1", "calls"),
        ("-s audit -p failed=perhaps", "true or false"),
        ("-s audit -p calls", "KEY=VALUE"),
        ("-s audit -p calls=file -p calls=net", "twice"),
        ("-p calls=file -s audit", "must follow"),
        ("-s ./missing.so", "No such file"),
        ("-s /etc/passwd", "not a supervisor"),
        ("-s /etc", "not a supervisor"),
        ("-s /bin/true", "not a supervisor"),
        ("--map missing", "No such file"),
        ("--log missing/log", "missing/log"),
        ("--log .", "Is a directory"),
        ("--log a --log b", "twice"),
        ("--log --no-push-down", "is missing"),
        ("--log", "is missing"),
    ],
)
def test_a_bad_option(box, options, cause):
    assert_refused(box, box.run(options.split(), TOUCH), cause)


@pytest.mark.parametrize("name", ["log", "map", "help", "param"])
def test_a_value_may_be_spelled_like_an_option(box, name):
    assert box.run(["--log", name], ["true"]) == Outcome(0, "", "")
    assert (box.dir / name).exists()


def test_control_characters_stay_out_of_the_message(box):
    assert_refused(box, box.run(["-s", "a\nb\x1b"], TOUCH), "unknown supervisor")


@pytest.mark.parametrize(
    "rule", ["ls", "ls nonesuch", "ls audit calls", 'ls "audit', "ls audit a=b"]
)
def test_a_malformed_mapping_file(box, rule):
    box.write("rules", f"cat audit\n{rule}\n")
    assert_refused(box, box.run(["--map", "rules"], TOUCH), "rules:2: ")


def test_a_log_that_the_user_may_not_write(box):
    if box.is_root:
        pytest.skip("root may write to any file")
    box.write("log", "", mode=0o444)
    assert_refused(box, box.run(["--log", "log"], TOUCH), "Permission denied")


def test_a_full_disk_is_reported_and_the_program_goes_on(box):
    outcome = box.run(["-s", "audit", "-p", "calls=execve", "--log", "/dev/full"], ["echo", "a"])
    assert (outcome.returncode, outcome.stdout) == (0, "a\n")
    assert "No space left" in outcome.stderr


@mostly_as_user
def test_a_library_for_another_abi(box):
    source = """
        #define CHAPERONE_ABI "0-old"
        #include <chaperone/plugin.h>
        struct Old : chaperone::Supervisor {};
        CHAPERONE_SUPERVISOR(Old, "old", "")
    """
    build_library(box, source, "g++", "-std=c++20", f"-I{box.stage.prefix}/include", "-xc++")
    assert_refused(box, box.run(["-s", "made.so"], TOUCH), "rebuild it")


def test_no_code_of_another_library_runs(box):
    source = """
        int creat(const char*, unsigned);
        __attribute__((constructor)) static void start(void) { creat("started", 0600); }
    """
    build_library(box, source, "gcc", "-xc")
    assert_refused(box, box.run(["-s", "made.so"], ["true"]), "not a supervisor")
    box.native(["true"], env={"LD_PRELOAD": "./made.so"})
    assert (box.dir / "started").exists()


def test_a_library_that_was_cut_short(box):
    image = Path(box.supervisor("verdicts")).read_bytes()
    box.write("cut.so", image[: image.index(b"chaperone-plug-in-abi:") + 100])
    assert_refused(box, box.run(["-s", "cut.so"], TOUCH), "cut short")


@pytest.mark.parametrize("call", ["ptrace", "seccomp"])
def test_a_container_that_forbids_a_call(box, call):
    container = [box.guest("forbid_call_x64"), call]
    if box.stage.sanitized:
        box.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # the leak check needs ptrace itself
    assert_refused(box, box.native([*container, *box.command([], TOUCH)]), call)
    doctor = box.native([*container, box.stage.chaperone, "doctor"])
    assert doctor.returncode == 125
    assert re.search(f"^MISSING +{call}", doctor.stdout, re.MULTILINE)


def test_chaperone_under_chaperone(box):
    # LeakSanitizer cannot run in a traced process.
    env = NO_LEAK_CHECK
    assert_refused(box, box.run(["--log", "log"], box.command([], TOUCH), env=env), "one tracer")


def test_attach_refuses_a_supervisor_that_confines(box):
    target = box.start(["cat"])
    outcome = box.chaperone("attach", "-s", box.supervisor("verdicts"), target.pid)
    assert_refused(box, outcome, "verdicts confines")
    assert target.communicate("alive")[0] == "alive"


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("nonesuch", 127),
        ("./nonesuch", 127),
        ("", 127),
        ("./orphan", 127),
        ("./plain", 126),
        ("/", 126),
    ],
)
def test_a_command_that_cannot_run_ends_as_under_env(box, command, status):
    box.write("plain", "touch started\n")
    box.write("orphan", "#!/no/such/interpreter\n", mode=0o755)
    assert box.native(["env", command]).returncode == status
    assert_refused(box, box.run([], [command]), f"cannot run '{command}'", status)


def test_a_script_without_an_interpreter_line_goes_to_the_shell(box):
    box.write("script", 'echo "$0" "$1"\n', mode=0o755)
    assert box.run([], ["./script", "a b"]) == Outcome(0, "./script a b\n", "")


@pytest.mark.parametrize("options", [[], ["--"], ["--no-push-down"], ["--log=log"]])
def test_words_after_the_name_belong_to_the_command(box, options):
    words = ["-s", "audit", "--", "--help", "", "--log"]
    argv = python("import sys; print(sys.argv[1:])", *words)
    assert box.chaperone("run", *options, *argv) == Outcome(0, f"{words}\n", "")


def test_only_observers_see_the_exec_of_the_command(box):
    options = ["-s", "inject", "-p", "calls=execve", "-p", "errno=EACCES"]
    options += ["-s", "audit", "-p", "calls=execve", "--log", "log"]
    assert box.run(options, sh("echo a; exec /bin/true")).stdout == "a\n"
    assert [(event["supervisor"], event.get("errno")) for event in box.events()[:2]] == [
        ("audit", None),
        ("inject", "EACCES"),
    ]


@pytest.mark.parametrize(
    "words", ["--help", "-h", "help", "run --help", "attach -h", "list --help", "doctor -h"]
)
def test_help(box, words):
    outcome = box.chaperone(*words.split())
    assert (outcome.returncode, outcome.stderr) == (0, "")
    assert "Usage:" in outcome.stdout


def test_version(box):
    assert re.fullmatch(r"chaperone \d+\.\d+\.\d+\n", box.chaperone("--version").stdout)


def test_output_that_cannot_be_written_is_a_failure(box):
    assert_refused(box, box.native(sh("chaperone --version >/dev/full")), "No space left")


def test_list_shows_supervisors_parameters_and_classes(box):
    listing = box.chaperone("list").stdout
    for expected in ("audit:", "inject:", "-p errno=", "file "):
        assert expected in listing
    assert "-p mode=allow" in box.chaperone("list", box.supervisor("verdicts")).stdout


def test_doctor_finds_what_the_tests_rely_on(box):
    outcome = box.chaperone("doctor")
    assert outcome.returncode == 0
    assert re.search("^ok +ptrace", outcome.stdout, re.MULTILINE)


def test_a_moved_installation_finds_its_own_supervisors_through_a_link(box):
    prefix = box.dir / "another prefix"
    for part in ("bin", "lib"):
        shutil.copytree(box.stage.prefix / part, prefix / part)
    (prefix / "lib/chaperone/audit.so").rename(prefix / "lib/chaperone/moved.so")
    (box.dir / "link").symlink_to(prefix / "bin/chaperone")
    outcome = box.native(["./link", "run", "-s", "moved", "-p", "calls=execve", "true"])
    assert outcome.returncode == 0
    assert "execve" in outcome.stderr


def test_stats_does_not_blame_the_command_for_calls_of_its_launcher(box):
    box.run(["-s", "audit", "-p", "calls=close", "--stats", "--log", "log"], ["/bin/true"])
    (row,) = (event for event in box.events() if event.get("cause") == "close")
    assert row["stopped_calls"] == sum(event.get("syscall") == "close" for event in box.events())


def test_stats_counts_each_stop_of_each_call(box):
    script = "import os\nfor _ in range(7): os.getpgrp()"
    outcome = box.run(["-s", "audit", "-p", "calls=getpgrp,getpgid", "-p", "failed=true", "--stats"], python(script))
    rows = [line.partition("]: ")[2].split() for line in outcome.stderr.splitlines()]
    assert rows[0] == "stops stopped calls recorded calls cause".split()
    assert rows[1][:3] == ["14", "7", "0"] and rows[1][3].startswith("getpg")
    assert rows[-1][3] == "total" and int(rows[-1][0]) == sum(int(row[0]) for row in rows[1:-1])
