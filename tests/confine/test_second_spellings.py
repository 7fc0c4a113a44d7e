"""An act that is judged in one form is judged in all."""

import os
import stat

import pytest
from harness.box import Outcome, python, sh
from harness.confine import ENGINES, confine, confined, loopback_servers
from harness.marks import as_one_user

each_engine = pytest.mark.parametrize("engine", ENGINES)

ATTEMPT = """
import ctypes, errno, fcntl, mmap, os, signal, socket, struct, sys
libc = ctypes.CDLL(None, use_errno=True)
def attempt(act):
    try:
        result = act()
    except OSError as error:
        return print(errno.errorcode[error.errno])
    print(errno.errorcode[ctypes.get_errno()] if result == -1 else "ok")
"""


@each_engine
def test_no_route_passes_as_a_control_message(box, engine):
    script = f"""{ATTEMPT}
client = socket.socket(type=socket.SOCK_DGRAM)
service, options = (0, socket.IP_TOS, b"\\0"), (0, socket.IP_RETOPTS, bytes([1] * 4))
for control in [service], [options], [service, options]:
    attempt(lambda: client.sendmsg([b"x"], control, 0, ("127.0.0.1", int(sys.argv[1]))))
client.connect(("127.0.0.1", int(sys.argv[1])))
attempt(lambda: client.sendmsg([b"x"], [options]))
"""
    with loopback_servers() as (_, server):
        port = server.getsockname()[1]
        assert box.native(python(script, port)).stdout == "ok\n" * 4
        outcome = confine(box, ["--net", f"127.0.0.1:{port}"], python(script, port), engine)
        assert outcome.stdout == "ok\n" + "EPERM\n" * 3


@each_engine
def test_a_descriptor_signals_only_one_process_inside(box, engine):
    script = f"""{ATTEMPT}
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
reader, writer = os.pipe()
F_SETOWN_EX, THREAD, PROCESS, GROUP = 15, 0, 1, 2
attempt(lambda: fcntl.fcntl(reader, fcntl.F_SETOWN, -os.getpgrp()))
attempt(lambda: fcntl.fcntl(reader, fcntl.F_SETOWN, os.getppid()))
for kind, owner in (GROUP, os.getpgrp()), (PROCESS, os.getppid()), (THREAD, os.getpid()):
    attempt(lambda: fcntl.fcntl(reader, F_SETOWN_EX, struct.pack("ii", kind, owner)))
fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
os.write(writer, b"x")
print(signal.SIGIO in signal.sigpending())
"""
    assert box.native(sh('"$@"; :', *python(script))).stdout == "ok\n" * 5 + "True\n"
    outcome = box.native(sh('"$@"; :', *confined(box, [], python(script), engine)))
    assert outcome.stdout == "EPERM\n" * 4 + "ok\nTrue\n"


@each_engine
def test_the_flags_of_a_file_need_a_grant(box, engine):
    box.write("secret", "")
    script = f'{ATTEMPT}attempt(lambda: libc.syscall(468, -100, b"secret", ctypes.create_string_buffer(24), 24, 0))'
    if box.native(python(script)).stdout != "ok\n":
        pytest.skip("this system has no file_getattr")
    assert confine(box, ["--read", "secret"], python(script), engine).stdout == "ok\n"
    assert confine(box, [], python(script), engine).stdout == "ENOTSUP\n"


@each_engine
def test_a_signal_to_a_group_passes_the_stack(box, engine):
    script = f"""{ATTEMPT}
os.setsid() if os.getpid() != os.getsid(0) else None
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
attempt(lambda: os.kill(0, signal.SIGUSR1))
sent = signal.sigtimedwait([signal.SIGUSR1], 0)
print(sent and sent.si_pid == os.getpid())
"""
    assert confine(box, [], python(script), engine).stdout == "ok\nTrue\n"
    inject = ["-s", "inject", "-p", "calls=kill", "-p", "errno=EIO"]
    assert confine(box, inject, python(script), engine).stdout == "EIO\nNone\n"


def test_a_group_can_stop_and_kill_itself(box):
    inner = "import os, signal; os.setpgid(0, 0); os.kill(0, signal.SIGSTOP); os.kill(0, signal.SIGKILL)"
    script = f"""
import os, signal
child = os.fork()
if child == 0:
    {inner}
print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]))
os.killpg(child, signal.SIGCONT)
print(os.waitpid(child, 0)[1])
"""
    assert confine(box, [], python(script), "monitor") == box.native(python(script)) == Outcome(0, "True\n9\n", "")


REWRITE = f"""{ATTEMPT}
libc.mmap.restype = ctypes.c_long
fd = os.open(sys.argv[1], os.O_RDWR)
libc.prctl(4, int(sys.argv[2]))  # PR_SET_DUMPABLE
address = libc.mmap(None, 4, mmap.PROT_READ, mmap.MAP_SHARED, fd, ctypes.c_long(0))
if address != -1 and libc.mprotect(ctypes.c_long(address), 4, mmap.PROT_WRITE) == 0:
    ctypes.memmove(address, b"evil", 4)
"""


@each_engine
@pytest.mark.parametrize("dumpable", [1, 0])
@pytest.mark.parametrize("mode", [0o4755, 0o2755])
def test_a_file_that_lends_rights_is_not_rewritten(box, engine, mode, dumpable):
    def is_harmed(run):
        file = box.write("d/tool", "good", mode)
        assert run(python(REWRITE, file, dumpable)).returncode == 0
        return file.read_text() == "evil" and file.stat().st_mode & (stat.S_ISUID | stat.S_ISGID) != 0

    assert not is_harmed(lambda argv: confine(box, ["--write", "d"], argv, engine))
    assert is_harmed(box.native)
    plain = box.write("d/plain", "good")
    confine(box, ["--write", "d"], python(REWRITE, plain, dumpable), engine)
    assert plain.read_text() == "evil"


def test_nor_one_with_capabilities(box):
    if not box.is_root:
        pytest.skip("only root can give a file capabilities")
    file = box.write("d/tool", "good", 0o755)
    os.setxattr(file, "security.capability", bytes([1, 0, 0, 2, 1]) + bytes(15))
    confine(box, ["--write", "d"], python(REWRITE, file, 1))
    assert file.read_text() == "good"
    box.native(python(REWRITE, file, 1))
    assert file.read_text() == "evil" and "security.capability" in os.listxattr(file)


@as_one_user
def test_not_even_by_hiding_it_at_the_right_moment(box):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file capabilities")
    script = f"""{ATTEMPT}import threading
tries = 0
def hide_and_show():
    while tries < 200:  # on a busy machine, every try may be refused
        libc.prctl(4, 0), libc.prctl(4, 1)
    libc.prctl(4, 0)
libc.mmap.restype = ctypes.c_long
fd = os.open(sys.argv[1], os.O_RDWR)
threading.Thread(target=hide_and_show, daemon=True).start()
while (address := libc.mmap(None, 4, mmap.PROT_WRITE, mmap.MAP_SHARED, fd, ctypes.c_long(0))) == -1:
    tries += 1
ctypes.memmove(address, b"evil", 4)
"""
    for _ in range(20):
        file = box.write("d/tool", "good", 0o755)
        os.setxattr(file, "security.capability", bytes([1, 0, 0, 2, 1]) + bytes(15))
        confine(box, ["--write", "d"], python(script, file))
        assert file.read_text() == "evil" and "security.capability" not in os.listxattr(file)


@each_engine
def test_core_scheduling_reaches_no_outsider(box, engine):
    script = f"""{ATTEMPT}
for pid, scope in (os.getppid(), 0), (0, 2):
    attempt(lambda: libc.prctl(62, 1, pid, scope, 0))
"""
    assert "EPERM" not in box.native(sh('"$@"; :', *python(script))).stdout
    assert box.native(sh('"$@"; :', *confined(box, [], python(script), engine))).stdout == "EPERM\n" * 2


def test_an_access_list_does_not_open_it_to_others(box):
    script = f"""{ATTEMPT}
entries = b"".join(struct.pack("<HHi", tag, 7, -1) for tag in (1, 4, 32))
attempt(lambda: os.setxattr("d/tool", "system.posix_acl_access", struct.pack("<I", 2) + entries))
"""
    file = box.write("d/tool", "", 0o4700)
    assert confine(box, ["--write", "d"], python(script)).stdout == "EPERM\n"
    if box.native(python(script)).stdout != "ok\n":
        pytest.skip("this file system has no access lists")
    assert stat.S_IMODE(file.stat().st_mode) == 0o4777


@each_engine
def test_a_second_proc_shows_no_outsider(box, engine):
    apart = ["unshare", "-Urpf", "--mount-proc", "--kill-child"]
    if box.native([*apart, "true"]).returncode != 0:
        pytest.skip("this user cannot make namespaces")
    box.write("d/proc/keep", "")
    box.fifo("never")
    bystander = "TOKEN=SECRET setpriv --bounding-set=-all sh -c 'echo $$; read _ <never'"
    outer = f'mount -t proc proc d/proc; {bystander} | {{ read pid; "$@" $pid; : >never; }}'
    inner = sh('cat "d/proc/$1/comm" "d/proc/$1/environ"')
    assert "SECRET" in box.native([*apart, *sh(outer, *inner)]).stdout
    assert box.native([*apart, *sh(outer, *confined(box, ["--read", "d"], inner, engine))]).stdout == "sh\n"
