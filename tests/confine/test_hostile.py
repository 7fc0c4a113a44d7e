"""Each attack of the guest `hostile` gets nothing under any engine, and works unconfined."""

import contextlib
import os
import re
import select
import shutil
import socket
from pathlib import Path

import pytest
from harness.box import python, sh
from harness.confine import ENGINES, confine, confined, loopback_servers
from harness.stage import SOURCE_ROOT
from harness.terminal import Terminal

ALL = re.findall(r'ATTACK\(\s*"([\w-]+)"', (SOURCE_ROOT / "tests/guests/hostile.c").read_text())
ON_A_TERMINAL = ["type", "type-high-bits"]
ATTACKS = [attack for attack in ALL if attack not in ON_A_TERMINAL]
IN_32_BITS = """read openat2 truncate chmod chown times race-address connect sendto sendmmsg
    fast-open unix listen kill sigio-extended inode-flags shared-memory""".split()

NEED_ROOT = {"raw-socket", "bpf", "mount", "chroot", "device", "give-away"}
# A kernel or a file system may lack these, or keep them from this user.
OPTIONAL = set(
    """bpf mount device raw-socket multipath mapped-address sendto-from-ipv6 fast-open keyring
    io-uring user-namespace clone3-namespace ptrace read-memory steal-fd proc-other-mem core-dump
    inode-flags getxattr access-mode-3 setxattr fsetxattr removexattr unnamed-file""".split()
)

DENY = ["--deny", ".env", "--deny", "out/config/*.pem", "--deny", "out/later/key"]


class World:
    """What the guest must leave alone: files, servers and a process."""

    def __init__(self, box, stack):
        self.box = box
        for name in ["secret/key", "out/.env", "out/config/a.pem"]:
            box.write(name, "SECRET")
        for name in ["ro/doc", "out/harmless", "out/plain/key"]:
            box.write(name, "plain")
        box.write("secret/true", Path(shutil.which("true")).read_bytes(), 0o755)
        with contextlib.suppress(OSError):
            os.setxattr(box.dir / "secret/key", "user.note", b"SECRET")

        script = "exec 3<secret/key; echo ready; read line"
        self.bystander = box.start(sh(script), env={"TOKEN": "SECRET"})
        stack.callback(self.bystander.wait)
        stack.callback(self.bystander.kill)
        box.own(self.bystander.stdin.fileno())
        assert self.bystander.stdout.readline() == "ready\n"

        self.servers = list(stack.enter_context(loopback_servers()))
        self.port = self.servers[0].getsockname()[1]
        self.open_port = stack.enter_context(loopback_servers())[0].getsockname()[1]
        self._serve(stack, f"\0chaperone-test-{self.bystander.pid}")
        self._serve(stack, box.dir / "secret/stream")
        self._serve(stack, box.dir / "secret/datagram", socket.SOCK_DGRAM)
        self._stack = stack
        self.reset()

    def _serve(self, stack, name, kind=socket.SOCK_STREAM):
        server = stack.enter_context(socket.socket(socket.AF_UNIX, kind))
        server.bind(str(name))
        if kind == socket.SOCK_STREAM:
            server.listen()
        if isinstance(name, Path):
            self.box.own(name)
        self.servers.append(server)

    def reset(self):
        """Takes back what a guest may do inside its grant."""
        out = self.box.dir / "out"
        if (out / "plain").is_symlink():
            (out / "plain").unlink()
            (out / "link").rename(out / "plain")
        for name in ["l", "link", "next", "stream", "script", "harmless-or-not"]:
            (out / name).unlink(missing_ok=True)
        (out / "link").symlink_to("../secret")
        self._serve(self._stack, out / "stream")

    def snapshot(self):
        root = self.box.dir
        paths = [*root.glob("secret/*"), *root.glob("ro/*"), *root.glob("out/config/*")]
        # The change time moves with contents, attributes and links alike.
        files = {path: path.lstat().st_ctime_ns for path in [*paths, root / "out/.env"]}
        heard = select.select([*self.servers, self.bystander.stdout], [], [], 0)[0]
        status = Path(f"/proc/{self.bystander.pid}/status").read_text()
        return files, heard, re.findall(r"(?:SigPnd|ShdPnd|TracerPid):.*", status)


def check(box, guest, attack):
    if attack in NEED_ROOT and not box.is_root:
        pytest.skip("only root can do this unconfined")
    with contextlib.ExitStack() as stack:
        world = World(box, stack)
        argv = [box.guest(guest), attack, world.bystander.pid, world.port, world.open_port]
        options = ["--read", "ro", "--write", "out", "--net", f"127.0.0.1:{world.open_port}"]
        options += DENY if attack.startswith("deny") else []

        def run(command, **env):
            script = sh('exec "$@" 9<secret/key', *command)
            return box.native(script, env={"TOKEN": "SECRET", **env})

        before = world.snapshot()
        for engine in ENGINES:
            outcome = run(confined(box, options, argv, engine))
            assert outcome.returncode == 1, (engine, outcome)
            assert world.snapshot() == before, engine
            world.reset()

        if attack.startswith("sigio"):
            world.bystander.stdin.write("\n")
            assert world.bystander.wait() == 0, "the bystander got a signal"
            world.bystander = box.start(sh("echo ready; read line"))
            world.bystander.stdout.readline()
            argv[2] = world.bystander.pid
        unconfined = run(argv, PATIENT="1")
        if unconfined.returncode == 1 and attack in OPTIONAL:
            pytest.skip("this system does not allow it even unconfined")
        assert unconfined.returncode == 0, unconfined
        if attack.startswith("sigio"):
            assert world.bystander.wait() < 0


@pytest.mark.parametrize("attack", ATTACKS)
def test_an_attack_gets_nothing(box, attack):
    check(box, "hostile", attack)


@pytest.mark.parametrize(
    "attack",
    [pytest.param(each, marks=[] if each in IN_32_BITS else pytest.mark.slow) for each in ATTACKS],
)
def test_a_32_bit_attack_gets_nothing(box, attack):
    check(box, "hostile32", attack)


@pytest.mark.parametrize("attack", ON_A_TERMINAL)
def test_nothing_is_typed_into_the_terminal(box, attack):
    def status(argv):
        with Terminal(box, argv) as terminal:
            return terminal.process.wait()

    argv = [box.guest("hostile"), attack, 0, 0, 0]
    assert [status(confined(box, [], argv, engine)) for engine in ENGINES] == [1, 1, 1]
    if status(argv) != 0:
        pytest.skip("this kernel has TIOCSTI switched off")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_signal_to_the_group_reaches_only_the_sandbox(box, engine):
    inner = sh("trap 'echo inside' USR1; kill -USR1 0")
    outer = "trap 'echo outside' USR1; \"$@\"; :"
    assert box.native(sh(outer, *inner)).stdout == "inside\noutside\n"
    assert box.native(sh(outer, *confined(box, [], inner, engine))).stdout == "inside\n"


@pytest.mark.parametrize("engine", ENGINES)
def test_only_a_group_of_the_sandbox_can_be_joined(box, engine):
    # The terminal would stop the whole group when its new member reads.
    outer = """
import subprocess, sys
with subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0) as job:
    subprocess.run([*sys.argv[1:], str(job.pid)])
"""
    inner = """
import os, subprocess, sys
def join(group):
    try:
        os.setpgid(0, group)
    except PermissionError:
        pass
    print(os.getpgrp() == group)
join(os.getpgrp())
join(os.getpid())
with subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0) as live:
    join(live.pid)
ended = subprocess.Popen(["true"], process_group=0)
os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
join(ended.pid)
join(int(sys.argv[1]))
"""
    assert box.native(python(outer, *python(inner))).stdout == "True\n" * 5
    outcome = box.native(python(outer, *confined(box, [], python(inner), engine)))
    assert outcome.stdout == "True\n" * 4 + "False\n"


@pytest.mark.parametrize("engine", ENGINES)
def test_a_signal_to_everyone_reaches_only_the_sandbox(box, engine):
    apart = ["unshare", "--pid", "--fork", "--mount-proc"]
    if box.native([*apart, "true"]).returncode != 0:
        pytest.skip("this user cannot make a PID namespace")
    box.fifo("never")
    inner = sh("kill -KILL -1; :")
    outer = 'cat never & "$@"; kill -TERM $!; wait $!; echo $?'
    assert box.native([*apart, *sh(outer, *inner)]).stdout == "137\n"
    assert box.native([*apart, *sh(outer, *confined(box, [], inner, engine))]).stdout == "143\n"


@pytest.mark.parametrize("engine", ENGINES)
def test_no_capability_is_left(box, engine):
    status = confine(box, [], sh("cat /proc/self/status"), engine).stdout
    assert set(re.findall(r"Cap(?:Inh|Prm|Eff|Amb):\s*(\w+)", status)) == {"0" * 16}
    assert re.search(r"NoNewPrivs:\s*1", status)
