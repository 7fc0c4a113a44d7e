"""`chaperone attach` supervises a running process, and leaves it as it found it."""

import fcntl
import os
import signal
import struct
import termios

import pytest

from harness.box import python, sh
from harness.marks import not_in_container
from harness.processes import has_ended, state, status, tracer_of, wait_until
from harness.processor import MKDIR

FAIL_MKDIR = ["-s", "inject", "-p", f"calls={MKDIR}", "-p", "errno=EROFS"]

both_endings = pytest.mark.parametrize(
    "ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name
)

# Lets the monitor attach under Yama too.
PROLOGUE = """if True:
    import ctypes, errno, os, select, sys, threading
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(0x59616D61, ctypes.c_long(-1))
"""

# For each line, a thread that was there from the start, and then a new child, make a directory.
MAKER = """
    def make():
        try:
            os.mkdir("made")
            os.rmdir("made")
            return "ok"
        except OSError as error:
            return errno.errorcode[error.errno]
    def serve():
        print("ready")
        for _ in sys.stdin:
            own = make()
            if os.fork() == 0:
                print(own, make())
                os._exit(0)
            os.wait()
    threading.Thread(target=serve).start()
"""


def start(box, script, *args):
    process = box.start(python(PROLOGUE + script, *args))
    assert process.stdout.readline() == "ready\n"
    return process


def ask(process):
    process.stdin.write("\n")
    return process.stdout.readline().strip()


def live_threads(pid):
    tids = map(int, os.listdir(f"/proc/{pid}/task"))
    return [tid for tid in tids if not has_ended(tid)]


def tracers(pid):
    return {int(status(tid).get("TracerPid", 0)) for tid in live_threads(pid)}


class Attachment:
    def __init__(self, box, target, options=("-s", "audit")):
        self._pid = target.pid
        self.command = box.start(["chaperone", "attach", *options, "--log", "log", target.pid])
        assert self.command.stderr.readline().startswith(f"chaperone: attached to process {target.pid}")
        assert 0 not in tracers(target.pid)
        [self.monitor] = tracers(target.pid)
        # It does not sleep until it has dealt with the threads that it found.
        wait_until(lambda: state(self.monitor) == "S", "the monitor is idle")

    def end(self, ending=signal.SIGINT):
        self.command.send_signal(ending)
        assert self.command.wait() == (-ending if ending == signal.SIGKILL else 0)

    def check_gone(self):
        wait_until(lambda: has_ended(self.monitor), "the monitor has ended")
        assert tracers(self._pid) == {0}
        assert self.command.communicate() == ("", "")


def finish(process):
    output = process.communicate()
    assert (process.returncode, output) == (0, ("", ""))


def test_audit_sees_old_threads_and_new_children(box):
    target = start(box, MAKER)
    attachment = Attachment(box, target, ["-s", "audit", "-p", f"calls={MKDIR}"])
    assert ask(target) == "ok ok"
    attachment.end()
    thread, child = (event for event in box.events() if event.get("syscall") == MKDIR)
    assert thread["pid"] == target.pid != thread["tid"]
    assert child["pid"] != target.pid
    assert thread["path"] == child["path"] == str(box.dir / "made")
    finish(target)


def test_memory_is_put_back_if_a_filter_kills_the_thread_that_was_to_release_it(box):
    argv = [box.guest("killed_releaser")]
    assert box.native(argv).stdout == "ready\nintact\n"
    target = box.start(argv)
    assert target.stdout.readline() == "ready\n"
    attachment = Attachment(box, target, ["-s", "shred"])
    assert ask(target) == "intact"
    finish(target)
    assert attachment.command.wait() == 0


def test_it_says_that_the_vdso_keeps_answering(box):
    target = start(box, MAKER)
    Attachment(box, target, ["-s", "audit", "-p", "calls=clock_gettime"]).end()
    assert "the vDSO answers" in box.events()[0]["message"]
    finish(target)


@both_endings
def test_inject_acts_only_while_it_is_attached(box, ending):
    target = start(box, MAKER)
    assert ask(target) == "ok ok"
    attachment = Attachment(box, target, FAIL_MKDIR)
    assert ask(target) == "EROFS EROFS"
    attachment.end(ending)
    attachment.check_gone()
    assert ask(target) == "ok ok"
    finish(target)


@pytest.mark.parametrize(("glob", "answer"), [("python3*", "EROFS EROFS"), ("other", "ok ok")])
def test_a_mapping_file_applies_to_the_running_program(box, glob, answer):
    box.write("map", f"{glob} inject calls={MKDIR} errno=EROFS\n")
    target = start(box, MAKER)
    attachment = Attachment(box, target, ["--map", "map"])
    assert ask(target) == answer
    attachment.end()
    finish(target)


@both_endings
def test_a_process_asleep_in_epoll_wait_notices_nothing(box, ending):
    # Through ctypes, because Python would hide an EINTR.
    script = """
    poll = select.epoll()
    poll.register(0, select.EPOLLIN)
    print("ready")
    print(libc.epoll_wait(poll.fileno(), ctypes.create_string_buffer(16), 1, -1))
    """
    target = start(box, script)
    wait_until(lambda: state(target.pid) == "S", "it sleeps")
    attachment = Attachment(box, target)
    wait_until(lambda: state(target.pid) == "S", "it sleeps again")
    attachment.end(ending)
    attachment.check_gone()
    assert ask(target) == "1"
    finish(target)


@both_endings
def test_a_blocked_write_is_completed(box, ending):
    script = """
    data = bytes(range(256)) * 4096
    print("ready")
    print(os.write(os.open("fifo", os.O_WRONLY), data))
    sys.stdin.read()
    """
    fifo = box.fifo("fifo")
    target = start(box, script)
    with open(fifo, "rb") as pipe:
        capacity = struct.pack("i", fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ))
        wait_until(lambda: fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)) == capacity, "it is full")
        attachment = Attachment(box, target)
        attachment.end(ending)
        assert pipe.read(1 << 20) == bytes(range(256)) * 4096
    assert target.stdout.readline() == f"{1 << 20}\n"
    attachment.check_gone()
    finish(target)


@both_endings
@pytest.mark.parametrize("stopped", ["before", "during"])
def test_a_stopped_process_stays_stopped_until_it_is_continued(box, ending, stopped):
    def stop():
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)

    target = start(box, MAKER)
    if stopped == "before":
        stop()
    attachment = Attachment(box, target)
    if stopped == "during":
        stop()
    attachment.end(ending)
    attachment.check_gone()
    wait_until(lambda: set(map(state, live_threads(target.pid))) == {"T"}, "all are stopped")
    target.send_signal(signal.SIGCONT)
    assert ask(target) == "ok ok"
    finish(target)


def test_the_end_of_the_process_ends_the_attach(box):
    target = start(box, MAKER)
    attachment = Attachment(box, target)
    finish(target)
    finish(attachment.command)
    assert "exit_group" in [event.get("syscall") for event in box.events()]


# The main thread leaves at the first line, and the other execs at the second.
LEADER_LEAVES = """
    def follow():
        first_line.wait()
        os.read(0, 1)
        os.execv("/bin/echo", ["echo", "replaced"])
    first_line = threading.Event()
    threading.Thread(target=follow).start()
    print("ready")
    os.read(0, 1)
    first_line.set()
    libc.pthread_exit(None)
"""


def let_leader_leave(target):
    target.stdin.write("\n")
    wait_until(lambda: state(target.pid) == "Z", "the main thread has left")


def test_a_process_whose_main_thread_had_left_can_exec(box):
    target = start(box, LEADER_LEAVES)
    let_leader_leave(target)
    attachment = Attachment(box, target)
    assert ask(target) == "replaced"
    finish(target)
    finish(attachment.command)
    assert "/usr/bin/echo" in [event["exe"] for event in box.events()]


def test_the_monitor_does_not_stay_for_a_main_thread_that_has_left(box):
    target = start(box, LEADER_LEAVES)
    attachment = Attachment(box, target)
    let_leader_leave(target)
    attachment.end()
    attachment.check_gone()
    assert ask(target) == "replaced"
    finish(target)


@not_in_container("clone3 is refused")
def test_an_untraced_child_is_no_offence(box):
    script = """
    print("ready")
    os.read(0, 1)
    os.execv(sys.argv[1], sys.argv[1:])
    """
    target = start(box, script, box.guest("untraced_child"), "clone3")
    attachment = Attachment(box, target)
    target.stdin.write("\n")
    assert ask(target) == "untraced"
    finish(target)
    finish(attachment.command)


def test_a_busy_tree_survives_many_attaches(box):
    script = """
    print("ready")
    os.execvp(sys.argv[1], sys.argv[1:])
    """
    loop = sh("until test -e enough; do /bin/echo a | /bin/cat >/dev/null || exit 1; done")
    target = start(box, script, *loop)
    for _ in range(5):
        command = box.start(["chaperone", "attach", "-s", "audit", "--log", "log", target.pid])
        assert "attached to process" in command.stderr.readline() and tracer_of(target.pid) != 0
        command.send_signal(signal.SIGINT)
        finish(command)
        assert tracer_of(target.pid) == 0
    box.write("enough", "")
    finish(target)


def check_refusal(outcome, cause):
    assert (outcome.returncode, outcome.stdout) == (125, "")
    [line] = outcome.stderr.splitlines()
    assert line.startswith("chaperone: ") and cause in line


def test_a_confining_supervisor_is_refused(box):
    target = start(box, MAKER)
    outcome = box.chaperone("attach", "-s", box.supervisor("deny_path"), target.pid)
    check_refusal(outcome, "confines")
    assert tracers(target.pid) == {0}
    finish(target)


def test_a_missing_process_is_refused(box):
    beyond_any_pid_max = (1 << 22) + 1
    check_refusal(box.chaperone("attach", beyond_any_pid_max), "no such process")


@pytest.mark.parametrize("box", ["user"], indirect=True)
def test_another_users_process_is_refused(box):
    if os.geteuid() != 0:
        pytest.skip("only root can start a process as another user")
    target = box.start(["cat"], user=box.uid - 1)
    check_refusal(box.chaperone("attach", target.pid), "root")
    finish(target)
