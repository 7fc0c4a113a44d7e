"""A name through another process's link in /proc works as it does natively."""

import signal

import pytest

from harness.box import python, sh
from harness.confine import confined
from harness.processor import only_on_x86

USES = """
import errno, os, socket, stat, sys
os.mkdir("d"); os.chdir("d"); open("file", "w").write("text"); os.symlink("file", "link")
server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); server.bind("sock")
reader, writer = os.pipe()
parent = f"/proc/{os.getpid()}"
if os.fork():
    sys.exit(os.wait()[1])
os.chdir("..")
here = f"{parent}/cwd"
before = os.listdir("/proc/self/fd")
def send(name):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
        client.sendto(b"a", name), client.sendmsg([b"b"], [], 0, name), client.connect(name)
        return server.recv(1) + server.recv(1)
def number(*args):
    fd = os.open(*args)
    os.close(fd)
    return fd
for act in [
    lambda: open(f"{here}/link").read(),
    lambda: number(f"{parent}/fd/{writer}", os.O_WRONLY),
    lambda: number(f"{here}/link", os.O_RDONLY | os.O_NOFOLLOW),
    lambda: number(f"{here}/new", os.O_WRONLY | os.O_CREAT | os.O_EXCL),
    lambda: number(f"{here}/missing/x", os.O_RDONLY),
    lambda: number(f"{here}/file/", os.O_RDONLY),
    lambda: number(f"{parent}/fd/99", os.O_RDONLY),
    lambda: [stat.filemode(os.lstat(here + rest).st_mode) for rest in ("", "/", "/.", "/link")],
    lambda: (os.chmod(f"{here}/link", 0o600), os.stat("d/file").st_mode),
    lambda: (os.utime(f"{here}/link", (1, 1), follow_symlinks=False), os.lstat("d/link").st_mtime),
    lambda: os.chmod(f"{here}/missing", 0o600),
    lambda: (os.mkdir(f"{here}/sub/"), os.rename(f"{here}/new", f"{here}/sub/moved")),
    lambda: (os.unlink(f"{here}/link"), sorted(os.listdir(here)), os.listdir(f"{here}/sub/../sub")),
    lambda: send(f"{here}/sock"),
    lambda: os.listdir("/proc/self/fd") == before,
]:
    try:
        print(act())
    except OSError as error:
        print(errno.errorcode[error.errno])
os.execv(f"{parent}/exe", [sys.executable, "-Sc", "import os; print(os.listdir('/proc/self/fd'))"])
"""

GUARDS = {
    "lock_all": lambda box, argv: box.command(["-s", box.supervisor("lock_all")], argv),
    "landlock": lambda box, argv: confined(box, ["--write", "."], argv),
    "monitor": lambda box, argv: confined(box, ["--write", "."], argv, "monitor"),
}


@pytest.mark.parametrize("guard", GUARDS)
def test_the_program_notices_nothing(box, guard):
    argv = sh('rm -rf d; exec "$@"', *python(USES))
    native = box.native(argv)
    assert (native.returncode, native.stderr, native.stdout.count("\n")) == (0, "", 16)
    assert box.native(GUARDS[guard](box, argv)) == native


def test_nor_does_a_thread_that_chooses_its_numbers(box):
    script = """
import os, threading
open("file", "w").close()
def change():
    for _ in range(300):
        os.chmod("./file", 0o600)
thread = threading.Thread(target=change)
thread.start()
while thread.is_alive():
    os.dup2(0, 3), os.fstat(3), os.fstat(3), os.close(3)
"""
    assert box.native(confined(box, ["--write", "."], python(script), "monitor")).stderr == ""


def test_with_no_descriptor_to_spare_the_call_is_denied(box):
    script = """
import os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
os.chmod("./file", 0o600)
"""
    file = box.write("file", "")
    outcome = box.native(confined(box, ["--write", "file", "--log", "log"], python(script)))
    assert outcome.returncode == 1 and file.stat().st_mode & 0o777 == 0o644
    assert any("no descriptor to spare" in event["message"] for event in box.events())


@only_on_x86
@pytest.mark.parametrize("engine", ["landlock", "monitor"])
def test_a_program_cannot_choose_its_anchor(box, engine):
    own, victim = box.write("own", ""), box.write("victim", "", 0o400)
    argv = [box.guest("moved_call"), own, victim]
    outcome = box.native(confined(box, ["--write", "own", "--log", "log"], argv, engine))
    assert (outcome.returncode, victim.stat().st_mode & 0o777) == (-signal.SIGKILL, 0o400)
    assert "upset a call" in box.events()[0]["message"]


@only_on_x86
def test_a_call_that_the_programs_filter_keeps_from_an_anchor_is_denied_aloud(box):
    script = """
import ctypes, os, struct, threading
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, 72), (6, 0, 0, 0x5000D), (6, 0, 0, 0x7FFF0000)]  # fcntl: EACCES
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code))) == 0
threading.Thread(target=threading.Event().wait, daemon=True).start()
os.chmod("./file", 0o600)
"""
    file = box.write("file", "")
    outcome = box.native(confined(box, ["--write", "file", "--log", "log"], python(script)))
    assert outcome.returncode == 1 and file.stat().st_mode & 0o777 == 0o644
    assert [event["message"] for event in box.events() if "cannot make" in event["message"]] == [
        "cannot make the call fcntl in this process: its own seccomp filter forbids it"]
    assert box.native(python(script)).returncode == 0 and file.stat().st_mode & 0o777 == 0o600


def test_a_locking_supervisor_allows_no_fuse_server(box):
    mount = ["unshare", "-Urm", *python("import ctypes; libc = ctypes.CDLL(None, use_errno=True)\n"
        "for kind in b'fuse.mine', b'tmpfs': print(libc.mount(b'x', b'.', kind, 0, None) and ctypes.get_errno())")]
    native = box.native(mount)
    if native.returncode != 0:
        pytest.skip("this user cannot make namespaces")
    assert native.stdout in ("22\n0\n", "19\n0\n")  # it lacks only its options, or the kernel FUSE
    assert box.run(["-s", box.supervisor("lock_all")], mount).stdout == "1\n0\n"
