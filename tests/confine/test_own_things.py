"""What the command has made just works, and other programs' things of the same kind stay shut."""

import ctypes
import os
import re
import socket
import uuid
from pathlib import Path

import pytest

from harness.box import PYTHON, python, sh
from harness.confine import confine, loopback_servers

pytestmark = pytest.mark.parametrize("engine", ["landlock", "monitor"])

TERMINAL_JOBS = {
    "openpty": python('import os; m, s = os.openpty(); os.write(s, b"hi"); print(os.read(m, 2), m, s, os.get_inheritable(s))'),
    "by name": python("""if True:
        import os
        near, far = os.openpty()
        os.write(os.open(os.ttyname(far), os.O_WRONLY), b"hi")
        print(os.read(near, 2))"""),
    "script": ["script", "-qec", "test -t 1 && echo a >/dev/tty && echo b >/dev/stdout && stty size </dev/tty", "/dev/null"],
}


@pytest.mark.parametrize("job", TERMINAL_JOBS)
def test_own_terminals_work(box, engine, job):
    native = box.native(TERMINAL_JOBS[job])
    assert native.returncode == 0 and native.stdout
    assert confine(box, [], TERMINAL_JOBS[job], engine) == native


def test_other_terminals_stay_shut(box, engine):
    near, far = os.openpty()
    box.own(far)
    attack = python("""if True:
        import os, sys
        own = os.openpty()
        handle = os.open(sys.argv[1], os.O_PATH)
        for name in sys.argv[1], f"/proc/self/fd/{handle}", f"{os.ttyname(own[1])}/../{os.path.basename(sys.argv[1])}":
            for flags in os.O_RDONLY, os.O_RDWR:
                try:
                    os.open(name, flags | os.O_NOCTTY)
                    print("opened")
                except OSError:
                    pass""", os.ttyname(far))  # fmt: skip
    try:
        assert box.native(attack).stdout == "opened\n" * 4
        outcome = confine(box, [], attack, engine)
        assert (outcome.returncode, outcome.stdout) == (0, "")
    finally:
        os.close(near)
        os.close(far)


@pytest.fixture(params=["/tmp", "/dev/shm"])
def shared_name(request):
    name = Path(request.param) / f"chaperone-test-{uuid.uuid4().hex[:8]}"
    yield name
    name.unlink(missing_ok=True)


def test_new_names_in_shared_directories_work_and_are_private(box, engine, shared_name):
    job = """set -e; n=$1; echo a >$n; cat $n; test -f $n; stat -c %s $n; chmod 700 $n; ln $n $n.2; mv $n.2 $n.3
        ln -s $n.3 $n.l; cat $n.l; readlink $n.l; mkdir -p $n.d/e; cp /bin/echo $n.d/e; $n.d/e/echo ran; ls $n.d
        (cd $n.d && cat $n); rm -r $n.d $n.l $n.3 $n; test ! -e $n"""
    native = box.native(sh(job, shared_name))
    assert confine(box, [], sh(job, shared_name), engine) == native and native.returncode == 0

    waiting = box.start([box.stage.chaperone, "confine", "--", *sh('ln -s /etc/passwd "$1"; echo made; read _', shared_name)])
    assert waiting.stdout.readline() == "made\n" and not shared_name.is_symlink()
    waiting.communicate("\n")


def test_private_names_are_listed_and_serve_as_interpreters(box, engine, shared_name):
    job = r"""n=$1; cp /bin/dash $n.sh; printf '#! %s  -e \necho "$1"; false; echo not' $n.sh >$n.s; chmod +x $n.s; $n.s ran
        mkdir $n.d; rmdir $n.d/. 2>/dev/null; tar cf - -C ${n%/*} ${n##*/}.d | tar t; rm -r $n.*; ls $n.* 2>/dev/null"""
    native = box.native(sh(job, shared_name)).stdout
    assert confine(box, [], sh(job, shared_name), engine).stdout == native == f"ran\n{shared_name.name}.d/\n"
    listing = sh('n=$1; : >$n; ls -A ${n%/*}; rm $n', shared_name)
    assert confine(box, [], listing, engine).stdout == f"{shared_name.name}\n"


def test_a_udp_socket_tells_of_the_interfaces_and_reaches_nothing(box, engine):
    job = """if True:
        import fcntl, socket, sys
        s = socket.socket(type=socket.SOCK_DGRAM)
        print(socket.inet_ntoa(fcntl.ioctl(s, 0x8915, b"lo".ljust(40, b"\\0"))[20:24]))
        s.sendto(b"x", ("127.0.0.1", int(sys.argv[1])))"""
    with loopback_servers() as (_, udp):
        outcome = confine(box, [], python(job, udp.getsockname()[1]), engine)
        assert outcome.stdout == "127.0.0.1\n" and "PermissionError" in outcome.stderr
        assert box.native(python(job, udp.getsockname()[1])).returncode == 0 and udp.recv(9) == b"x"


def test_a_process_that_was_running_sees_the_new_name(box, engine, shared_name):
    job = sh('{ echo a >"$1"; echo go; } | { read _; test -e "$1" && read line <"$1" && echo $line; rm "$1"; }', shared_name)
    assert confine(box, [], job, engine).stdout == "a\n"


def test_real_names_there_stay_real(box, engine, shared_name):
    assert confine(box, ["--write", shared_name], sh('echo real >"$1"', f"{shared_name}"), engine).returncode == 0
    assert shared_name.read_text() == "real\n"
    job = 'echo x >$N.new; rm $N.new; cat $N; echo spoilt >$N'
    outcome = confine(box, ["--env", f"N={shared_name}"], sh(job), engine)
    assert (outcome.stdout, outcome.stderr.count("Permission denied"), shared_name.read_text()) == ("", 2, "real\n")
    assert confine(box, ["--env", f"N={shared_name}", "--read", shared_name], sh(job), engine).stdout == "real\n"


def test_an_output_that_is_left_in_tmp_is_kept(box, engine):
    name = f"/tmp/chaperone-test-{uuid.uuid4().hex[:8]}"
    outcome = confine(box, [], sh(f"echo precious >{name}"), engine)
    place = re.search(rf"left '{name}' in its private /tmp, which is kept for a week in (\S+);", outcome.stderr)
    assert Path(place[1], os.path.basename(name)).read_text() == "precious\n" and not os.path.lexists(name)


def test_multiprocessing_works(box, engine):
    box.write("job.py", """if __name__ == "__main__":
    import multiprocessing as m
    from multiprocessing.shared_memory import SharedMemory
    for method in m.get_all_start_methods():
        with m.get_context(method).Pool(2) as pool:
            print(pool.map(abs, [-1, -2]))
    first = SharedMemory(create=True, size=8)
    first.buf[0] = 7
    second = SharedMemory(first.name)
    print(second.buf[0])
    first.unlink()
""")  # fmt: skip
    outcome = confine(box, [], [PYTHON, "-I", "job.py"], engine, env={"TMPDIR": "/tmp"})  # a socket's name is short
    assert outcome.stdout == "[1, 2]\n" * 3 + "7\n"


def test_any_number_of_own_sockets_and_one_in_tmp(box, engine, shared_name):
    job = python("""if True:
        import os, socket, sys
        for name in [os.environ["TMPDIR"] + f"/{i}" for i in range(300)] + [sys.argv[1]]:
            with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
                server.bind(name), server.listen(), client.connect(name)
        print(len(socket.if_nameindex()))""", shared_name)  # fmt: skip
    assert confine(box, [], job, engine).stdout == f"{len(socket.if_nameindex())}\n"
    assert not shared_name.exists()


PORTS = """
import socket, sys
def reaches(kind, port):
    return socket.socket(type=kind).connect_ex(("127.0.0.1", port)) == 0
theirs, udp_only = map(int, sys.argv[1:])
own = socket.create_server(("127.0.0.1", 0))
beside = socket.create_server(("127.0.0.2", theirs))
over = socket.create_server(("127.0.0.1", udp_only))
print(reaches(socket.SOCK_STREAM, own.getsockname()[1]), reaches(socket.SOCK_STREAM, theirs), reaches(socket.SOCK_DGRAM, udp_only))
"""


def test_own_ports_are_open_and_no_others(box, engine):
    with loopback_servers() as (tcp, _), loopback_servers() as (spare, udp):
        spare.close()
        job = python(PORTS, tcp.getsockname()[1], udp.getsockname()[1])
        assert box.native(job).stdout == "True True True\n"
        assert confine(box, ["--listen", "*"], job, engine).stdout == "True False False\n"


SYSTEM_V = """
import ctypes, os, sys
c = ctypes.CDLL(None)
c.shmat.restype = ctypes.c_long
key, theirs = map(int, sys.argv[1:])
print(c.shmget(key, 0, 0) == theirs, c.shmat(theirs, None, 0) != -1)
memory, semaphores, queue = c.shmget(key + 1, 64, 0o1600), c.semget(key, 1, 0o1600), c.msgget(0, 0o600)
if os.fork() == 0:
    ctypes.memmove(c.shmat(c.shmget(key + 1, 0, 0), None, 0), b"shared", 6)
    c.msgsnd(queue, (ctypes.c_long * 2)(1, 42), 8, 0)
    c.semop(c.semget(key, 1, 0), (ctypes.c_short * 3)(0, 1, 0), 1)
    os._exit(0)
c.semop(semaphores, (ctypes.c_short * 3)(0, -1, 0), 1)
message = (ctypes.c_long * 2)()
c.msgrcv(queue, message, 8, 0, 0)
print(ctypes.string_at(c.shmat(memory, None, 0), 6), message[1], c.shmget(key + 1, 64, 0o3600), c.shmget(key + 1, 65, 0))
print(c.msgctl(queue, 0, None), c.semctl(semaphores, 0, 0), c.semget(key, 1, 0))
print(memory)
"""


def test_own_system_v_objects_work_and_no_others(box, engine):
    libc = ctypes.CDLL(None)
    key = uuid.uuid4().int % (1 << 30)
    theirs = libc.shmget(key, 64, 0o3666)
    try:
        *native, left = box.native(python(SYSTEM_V, key, theirs)).stdout.splitlines()
        assert libc.shmctl(int(left), 0, None) == 0
        *confined, left = confine(box, [], python(SYSTEM_V, key, theirs), engine).stdout.splitlines()
        assert (native[0], confined[0]) == ("True True", "False False")
        assert confined[1:] == native[1:] == ["b'shared' 42 -1 -1", "0 0 -1"]
        assert libc.shmctl(int(left), 0, None) == -1
    finally:
        libc.shmctl(theirs, 0, None)
