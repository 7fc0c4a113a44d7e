"""The anomaly supervisor learns a program, is quiet while it behaves, and stops what is new."""

import os
import re
import resource
import signal

import pytest

from attacks import FILES, does_harm, normal_traffic
from harness.box import python, sh
from harness.marks import as_one_user
from harness.processor import only_on_x86

CAUGHT = {
    "command injection": r"new argument: this place never had 'run /usr/bin/mkdir'",
    "path traversal": r"new argument: this place never had 'read .*/secret'; in get ",
    "hijacked function pointer": r"new order: .*; in clearLog .*; after open .*/log",
    "code run from the heap": r"new place: no mkdir .*; in \(generated\)",
    "mimicry from the wrong place": r"new place: no open .*; in mimic ",
}


def anomaly(action=None, *more):
    return ["-s", "anomaly", "-p", "model=my model", *(["-p", f"action={action}"] if action else []), *more]


def learn(box, argv, **native):
    outcome = box.run(anomaly("learn"), argv, **native)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stderr


@pytest.fixture
def server(box):
    for name, text in FILES.items():
        box.write(name, text)
    argv = [box.guest("faulty_server_x64")]
    learn(box, argv, input=normal_traffic(1))
    return argv


def test_other_normal_traffic_raises_nothing(box, server):
    native = box.native(server, input=normal_traffic(2))
    for action in None, "deny", "kill":
        assert box.run(anomaly(action), server, input=normal_traffic(2)) == native


@pytest.mark.parametrize("attack", CAUGHT)
def test_an_attack_is_told_and_with_kill_does_no_harm(box, server, attack):
    for action in "kill", "deny", "log":
        box.write("events", "")
        process = box.start(box.command(anomaly(action, "--log", "events"), server))
        assert does_harm(process, box.dir, attack) == (action == "log")
        first = box.events("events")[0]
        assert first["action"] == action.replace("log", "note") and "syscall" in first
        assert re.match(CAUGHT[attack], first["message"]), first["message"]


@as_one_user
@pytest.mark.parametrize("action", ["log", "deny"])
def test_repeats_are_counted(box, server, action):
    outcome = box.run(anomaly(action, "--log", "events"), server, input="get ../secret\n" * 5 + "get news\n")
    assert outcome.stdout.split() == ["password"] * 5 * (action == "log") + ["news"]
    first, last = box.events("events")
    assert last["repeats"] == 4 and last["message"].endswith(first["message"])


RACER = """
import ctypes, sys, threading
libc, name = ctypes.CDLL(None), ctypes.create_string_buffer(b"usual")
def flip():
    while True:
        for text in sys.argv[1].encode(), b"usual": libc.strcpy(name, text)
sys.setswitchinterval(1e-5)
threading.Thread(target=flip, daemon=True).start()
buffer = ctypes.create_string_buffer(1)
seen = set()
for _ in range(int(sys.argv[2])):
    if len(seen) == 2: break
    fd = libc.open(name, 0)
    if libc.read(fd, buffer, 1) == 1: seen.add(buffer.raw)
    libc.close(fd)
print(sorted(seen))
"""


def test_deny_judges_locked_arguments(box):
    box.write("usual", "u")
    box.write("vault", "v")
    learn(box, python(RACER, "usual", 9))
    assert box.run(anomaly("deny"), python(RACER, "vault", 3000)).stdout in ("[b'u']\n", "[]\n")
    assert box.native(python(RACER, "vault", 10**7)).stdout == "[b'u', b'v']\n"


THREADS_AND_SIGNALS = r"""
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#define TOUCH(name) close(open(name, O_RDONLY))
static int when;
static void handle(int signal) { TOUCH("/etc/group"); TOUCH("/etc/passwd"); }
static void* work(void* result) {
  for (int i = 0; i < 50; ++i) { TOUCH("/etc/passwd"); TOUCH("/etc/group"); TOUCH("/dev/null"); }
  return result;
}
static void fault(int now) { if (now == when) __asm__ volatile(TRAP); }
int main(int count, char** words) {
  when = atoi(words[1]);
  signal(SIGTRAP, handle);
  pthread_t threads[4];
  for (int i = 0; i < atoi(words[2]); ++i) pthread_create(&threads[i], 0, work, 0);
  TOUCH("/dev/null"); fault(0); TOUCH("/dev/zero"); fault(1); TOUCH("/dev/full"); fault(2);
  for (int i = 0; i < atoi(words[2]); ++i) pthread_join(threads[i], 0);
}
"""


@as_one_user
@only_on_x86
@pytest.mark.parametrize("linking", [[], ["-static"]], ids=["dynamic", "static"])
def test_threads_signal_handlers_and_addresses_make_no_difference(box, linking):
    box.write("program.c", THREADS_AND_SIGNALS)
    assert box.native(["gcc", "-O1", '-DTRAP="int3"', *linking, "program.c"]).returncode == 0
    learn(box, ["./a.out", 0, 1])
    for when in range(4):
        outcome = box.run(anomaly(), ["./a.out", when, 4])
        assert (outcome.returncode, outcome.stderr) == (0, "")


@as_one_user
def test_reading_and_writing_are_not_judged(box):
    calls = [re.search(r"of (\d+) judged", learn(box, ["dd", "if=/dev/zero", "of=/dev/null", f"count={count}"]))[1] for count in (1, 500)]
    assert calls[0] == calls[1]


@as_one_user
def test_names_are_generalised_but_not_to_secrets_or_shared_directories(box):
    for name in "a", "b", "c", "d", ".env":
        box.write(f"data/{name}", "")
    script = python("import sys, tempfile\nfor name in sys.argv[1:]: open(name); tempfile.NamedTemporaryFile(dir='/tmp')")
    for _ in range(3):
        learn(box, [*script, "data/a", "data/b", "data/c", "/etc/passwd", "/etc/group", "/etc/hosts"])
    assert box.run(anomaly(), [*script, "data/d", "data/a"]).stderr == ""
    for name in "data/.env", "/etc/debian_version":
        assert f"{name}'" in box.run(anomaly(), [*script, name]).stderr


@as_one_user
def test_runs_add_up_and_say_what_was_new(box, server):
    model = box.dir / "my model"
    first = model.read_text()
    assert "nothing was new" in learn(box, server, input=normal_traffic(1))
    assert model.read_text() == first
    together = [box.start(box.command(anomaly("learn"), [name, "secret"])) for name in ("cat", "tac")]
    assert all("were new" in process.communicate()[1] for process in together)
    programs = re.findall(r"(?m)^program (.*)", model.read_text())
    assert programs == sorted(programs) and {"/usr/bin/cat", "/usr/bin/tac", server[0]} <= set(programs)

    model.write_bytes(b"\xef\xbb\xbf" + model.read_bytes().replace(b"\n", b"\r\n").replace(b"    ", b"\t"))
    assert box.run(anomaly("kill"), server, input=normal_traffic(2)).stderr == ""


@as_one_user
def test_a_crash_or_a_failed_write_leaves_the_model_as_it_was(box, server):
    model = box.dir / "my model"
    before = model.read_bytes()
    process = box.start(box.command(anomaly("learn"), sh("grep TracerPid /proc/$$/status; read never")))
    os.kill(int(process.stdout.readline().split()[1]), signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    outcome = box.run(anomaly("learn"), ["true"], prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    assert "nothing was learned" in outcome.stderr
    assert model.read_bytes() == before and not list(box.dir.glob("my model.*"))


@as_one_user
def test_an_upgrade_is_named_and_arguments_are_still_judged(box):
    source = "#include <fcntl.h>\nint main(int n, char** v) { %s open(v[1], 0); open(v[1], 0); return 0; }"
    build = lambda start: box.native(["gcc", "-xc", "-", "-o", "tool"], input=source % start)  # noqa: E731
    build("")
    learn(box, ["./tool", "/etc/passwd"])
    build("volatile int moved = n * 3;")
    [line] = box.run(anomaly(), ["./tool", "/etc/passwd"]).stderr.splitlines()
    assert "/tool has changed" in line
    assert "never had 'read /etc/group'" in box.run(anomaly(), ["./tool", "/etc/group"]).stderr
    killed = box.run(anomaly("kill"), ["./tool", "/etc/passwd"])
    assert killed.returncode == -signal.SIGKILL and "/tool has changed" in killed.stderr
    assert "its 2 states are learned anew" in learn(box, ["./tool", "/etc/passwd"])
    assert box.run(anomaly("kill"), ["./tool", "/etc/passwd"]).stderr == ""


@as_one_user
def test_model_sums_up_and_draws(box, server):
    summary = box.chaperone("model", "my model").stdout
    assert re.search(r"faulty_server_x64: \d+ states", summary) and "/www/*" in summary
    assert re.search(r"run +/usr/bin/wc", summary)
    drawing = box.chaperone("model", "my model", "--dot").stdout
    assert r'[label="open\nget"]' in drawing
    assert drawing.count(" -> ") == (box.dir / "my model").read_text().count("    after ")


@as_one_user
@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "action=learn"), ("root:x:0\n", "is no model"), ("chaperone-model 2\n", "only version 1"), ("chaperone-model 1\nread /a\n", "my model:2")],
)
def test_what_is_no_model_stops_the_start_and_is_kept(box, text, cause):
    if text:
        box.write("my model", text)
    for action in ["log", "learn"] if text else ["log"]:
        outcome = box.run(anomaly(action), ["echo", "started"])
        assert (outcome.returncode, outcome.stdout) == (125, "") and cause in outcome.stderr
    assert not text or (box.dir / "my model").read_text() == text


@as_one_user
def test_neither_a_few_files_nor_a_counter_open_the_starting_directory(box):
    for name in "a", "b", "c", "id_1", "id_22", "id_2_secret", "secret":
        box.write(name, "")
    learn(box, ["cat", "a", "b", "c", "id_1"])
    assert [box.run(anomaly("deny"), ["cat", name]).returncode for name in ("id_22", "id_2_secret", "secret")] == [0, 1, 1]


@as_one_user
def test_each_thing_that_a_new_place_or_program_does_is_told(box):
    for name in "a", "secret":
        box.write(name, "\n")
    learn(box, sh("cat a"))
    errors = box.run(anomaly(), sh("read x <a; read x <secret; cp secret stolen")).stderr
    assert len(re.findall('openat.*"secret"', errors)) == 2 and '"stolen"' in errors
    assert len(errors.splitlines()) < 15


@as_one_user
def test_what_signals_set_off_may_come_in_any_order(box):
    box.write("loop.c", """
        #include <fcntl.h>
        #include <signal.h>
        #include <unistd.h>
        static volatile int wanted;
        static void note(int signal) { wanted = signal; }
        int main(int count, char** words) {
          signal(SIGHUP, note); signal(SIGUSR1, note);
          for (char* next = words[1]; *next; ++next) {
            raise(*next == 'h' ? SIGHUP : SIGUSR1);
            if (wanted == SIGHUP) open("/etc/passwd", 0); else truncate("/dev/null", 0);
          }
        }""")
    assert box.native(["gcc", "-w", "loop.c"]).returncode == 0
    learn(box, ["./a.out", "hu"])
    assert box.run(anomaly("kill"), ["./a.out", "uuhhu"]).stderr == ""
