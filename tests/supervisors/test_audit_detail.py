"""What audit shows beyond a call's name: waits, times, descriptors, stacks, and only what is asked for."""

import re
import signal
import socket

import pytest

from harness.box import python, sh, traceable
from harness.marks import as_one_user
from harness.processor import POLL
from harness.terminal import Terminal


def audit(*parameters):
    return ["-s", "audit", *(word for parameter in parameters for word in ("-p", parameter))]


def logged(box, parameters, argv):
    box.write("log", "")
    outcome = box.run([*audit(*parameters), "--log", "log"], argv)
    assert outcome.returncode == 0, outcome.stderr
    return [event for event in box.events() if event["action"] == "allow"]


def read_until(stream, text):
    while text not in (line := stream.readline()):
        assert line, f"no line has {text!r}"
    return line


def test_a_hang_shows_while_it_lasts_and_counts_as_one_call(box):
    fifo = box.fifo("never")
    process = box.start(box.command([*audit("path=never"), "--log", "/dev/stdout"], ["cat", "never"]))
    assert '"waiting":true' in read_until(process.stdout, "openat")
    fifo.write_text("")
    opens = [line for line in process.stdout if '"openat"' in line]
    assert process.wait() == 0
    assert len(opens) == 1 and '"action":"allow"' in opens[0]
    assert float(re.search(r'"duration":([\d.]+)', opens[0])[1]) >= 0.25


BLOCKED = """
import os, select, threading
reader, writer = os.pipe()
threading.Thread(target=lambda: (print("ready"), os.read(reader, 1)), daemon=True).start()
waits = select.poll(); waits.register(0, select.POLLIN); waits.poll(50000)
"""


def test_attach_says_what_each_thread_of_each_process_is_blocked_in(box):
    targets = [box.start(traceable(*python(BLOCKED))) for _ in range(2)]
    assert [target.stdout.readline() for target in targets] == ["ready\n"] * 2
    tracer = box.start([box.stage.chaperone, "attach", "-s", "audit", *(target.pid for target in targets)])
    for target in targets:
        assert tracer.stderr.readline() == f"chaperone: attached to process {target.pid} (2 threads)\n"
    waits = "".join(read_until(tracer.stderr, "still waiting") for _ in range(4))
    assert len(re.findall(r"read\(fd=3<pipe:", waits)) == 2
    assert len(re.findall(r"poll.*fd=0<pipe:.*POLLIN", waits)) == 2
    tracer.send_signal(signal.SIGINT)
    assert (tracer.communicate()[1], tracer.returncode) == ("", 0)  # no call has failed
    for target in targets:
        target.stdin.close()
        assert target.wait() == 0


def test_descriptors_name_their_file_or_both_ends(box):
    box.write("a b", "text")
    script = """if True:
        import os, socket, sys
        os.close(os.open("a b", os.O_RDONLY))
        client = socket.create_connection(("127.0.0.1", sys.argv[1]))
        client.send(b"hello"); os.write(1, str(client.getsockname()[1]).encode())
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        calls = logged(box, ["calls=close,sendto,write"], python(script, port))
    assert str(box.dir / "a b") in [call["args"]["fd_target"] for call in calls]
    sent, said = (next(call["args"] for call in calls if call["syscall"] == name) for name in ("sendto", "write"))
    assert sent["fd_target"] == f"TCP 127.0.0.1:{said['buf']}->127.0.0.1:{port}"


@as_one_user
def test_filters(box):
    box.write("a.conf", "x")
    box.write("b.txt", "x")
    cat = sh("cat a.conf b.txt | cat")
    by_path = logged(box, ["path=*.conf"], cat)
    assert {"openat", "read", "close"} <= {call["syscall"] for call in by_path}
    assert all("a.conf" in str(call) for call in by_path)
    everything, fewer = ({call["syscall"] for call in logged(box, [calls], ["cat", "b.txt"])} for calls in ("calls=all", "calls=all,!read,!memory"))
    assert everything - fewer >= {"read", "mmap"} and {"openat", "close"} <= fewer <= everything
    written = logged(box, ["calls=fileWrite"], sh("cat a.conf >c"))
    assert [call["args"]["path"] for call in written] == ["c"]
    slow = logged(box, ["slower=300ms", f"calls={POLL}"], python("import select; p = select.poll(); p.poll(0); p.poll(400)"))
    assert slow and all(call["duration"] >= 0.3 for call in slow) and slow[-1]["duration"] >= 0.4


PROGRAM = """#include <unistd.h>
static inline __attribute__((always_inline)) int probe(void) {
  return access("wanted", F_OK);
}
__attribute__((noinline)) int load_settings(void) {
  return probe() + 1;
}
int main(void) {
  return load_settings() * 2;
}
"""


@as_one_user
@pytest.mark.parametrize("options", [["-O0"], ["-O2"], ["-O2", "-static"]], ids=" ".join)
@pytest.mark.parametrize("failed", ["false", "true"])
def test_a_stack_has_function_file_and_line(box, options, failed):
    box.write("my program.c", PROGRAM)
    assert box.native(["gcc", "-g", *options, "my program.c"]).returncode == 0
    [call] = logged(box, ["path=wanted", "stack=true", f"failed={failed}"], ["./a.out"])
    own = [frame for frame in call["stack"] if frame.get("file") == str(box.dir / "my program.c")]
    assert [(frame["function"], frame["line"]) for frame in own] == [("probe", 3), ("load_settings", 6), ("main", 9)]


@as_one_user
@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_is_for_terminals(box, env, coloured):
    command = box.command(audit("calls=chdir", "times=true"), sh("cd /"))
    with Terminal(box, command, env={"TERM": "xterm"} | env) as terminal:
        line = terminal.expect(".*chdir.*\n")[0]
        assert terminal.process.wait() == 0
    assert ("\x1b[" in line) == coloured
    assert re.search(r"\d\d:\d\d:\d\d\.\d{6} .*<0\.\d{6} s>", line)
    assert "\x1b" not in box.native(command).stderr


@as_one_user
def test_a_crash_has_its_address_and_its_stack(box):
    box.write("crash.c", "int main(void) { *(volatile int*)16 = 1; }")
    box.native(["gcc", "-g", "crash.c"])
    assert "received SIGSEGV at 0x10 (SEGV_MAPERR)" in box.run(audit("calls=kill"), ["./a.out"]).stderr
    errors = box.run(audit("calls=kill", "failed=true", "stack=true"), ["./a.out"]).stderr
    assert re.search(r"killed by SIGSEGV.*\n.*at main .*crash.c:1", errors)
