"""No argument that strace decodes is a bare number or raw bytes in audit's events.

The two tools trace separate runs, so calls are compared by kind: each name of a constant that strace
shows for a call, we show for it too; and where it shows a structure, we show no address.
"""

import json
import re
from collections import defaultdict

from harness.box import python
from harness.marks import as_one_user, not_in_container
from harness.terminal import Terminal
from harness.workloads import write_c_project

pytestmark = [as_one_user, not_in_container("it refuses calls that these programs try")]

STRACE = ["strace", "-f", "-qq", "-s", "0", "-e", "signal=none", "-o", "trace"]
AUDIT = ["-s", "audit", "--log", "log"]

# Whether a run has these depends on its timing.
BY_CHANCE = {"futex", "wait4", "restart_syscall", "rt_sigreturn", "sched_yield"}

# Words of strace's own, and those for which we have another spelling.
SPELLED_OTHERWISE = re.compile(
    r"NULL|SIG_0|S_IF[A-Z]+|WIF[A-Z]+|W[A-Z]+SIG|WEXITSTATUS|AF_INET6?|AF_UNIX|RLIM64_INFINITY|STATX_ALL"
    r"|FUTEX_\w+_PRIVATE|AT_STATX_SYNC_AS_STAT|(SIG)?RTMIN|RT_\d+|SNDCTL_\w+|BTRFS_IOC_CLONE|NL0|CR0|TAB0|BS0|VT0|FF0"
)

SERVER = """
import asyncio, http.server, os, selectors, socket, subprocess, threading, urllib.request
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.handle_request).start()
urllib.request.urlopen(f"http://localhost:{server.server_port}/").read()
async def echo():
    async def serve(reader, writer): writer.write(await reader.read(5)); writer.close()
    listener = await asyncio.start_server(serve, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*listener.sockets[0].getsockname())
    writer.write(b"hello"); await reader.read()
asyncio.run(echo())
one, other = socket.socketpair()
socket.send_fds(one, [b"x"], [0]); socket.recv_fds(other, 1, 1)
subprocess.run(["true"])
"""


def split_arguments(text):
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "([{") - (letter in ")]}")
        if depth < 0:
            break
        parts = [*parts, ""] if letter == "," and depth == 0 else [*parts[:-1], parts[-1] + letter]
    return [part.strip() for part in parts]


def theirs(box):
    """By call: the names of constants, and the places at which no call has a bare address."""
    names, structures, addresses = defaultdict(set), defaultdict(set), defaultdict(set)
    for name, rest in re.findall(r"(?m)^\d+ +(\w+)\((.*\) += .*)", (box.dir / "trace").read_text()):
        arguments = split_arguments(re.sub(r'"(\\.|[^"])*"|/\*.*?\*/', "", rest))
        names[name] |= set(re.findall(r"\b[A-Z_][A-Z0-9_]{2,}\b", " ".join(arguments)))
        for place, argument in enumerate(arguments):
            (structures if argument[:1] in ("{", "[", "~") else addresses if argument.startswith("0x") else defaultdict(set))[name].add(place)
    return names, {name: places - addresses[name] for name, places in structures.items()}


def compare(box):
    names, structures = theirs(box)
    ours = defaultdict(list)
    for event in box.events():
        if event["action"] == "allow":
            ours[event["syscall"]].append(event)
    assert len(ours.keys() & names.keys()) > 25
    missing = {}
    for name in (names.keys() & ours.keys()) - BY_CHANCE:
        shown = set(re.findall(r"\w+", json.dumps([event["args"] for event in ours[name]])))
        shown |= {word.removeprefix("SIG") for word in shown}
        missing[name] = {word for word in names[name] - shown if not SPELLED_OTHERWISE.fullmatch(word)}
        for event in ours[name]:
            given = [(key, value) for key, value in event["args"].items() if not re.search("_(target|out|hex|truncated)$", key)]
            for place, (key, value) in enumerate(given):
                is_raw = isinstance(value, str) and (value.startswith("0x") or "\0" in value)
                if is_raw and place in structures.get(name, ()) and "errno" not in event:
                    missing[name].add(key)
    assert {name: words for name, words in missing.items() if words} == {}
    return ours


def test_a_build(box):
    write_c_project(box)
    argv = ["make", "-B", "-j2"]
    assert box.native([*STRACE, *argv]).returncode == 0
    assert box.run(AUDIT, argv).returncode == 0
    ours = compare(box)
    assert any("exit" in str(event["args"]["status"]) for event in ours["wait4"])


def test_a_python_server(box):
    argv = python(SERVER)
    assert box.native([*STRACE, *argv]).returncode == 0
    assert box.run(AUDIT, argv).returncode == 0
    ours = compare(box)
    assert all(str(event["args"]["op"]).startswith("FUTEX_") for event in ours["futex"])
    assert any("SCM_RIGHTS" in str(event["args"]) for event in ours["recvmsg"])


def test_an_interactive_shell(box):
    shell = ["bash", "--norc", "-i"]
    for argv in [*STRACE, *shell], box.command(AUDIT, shell):
        with Terminal(box, argv, env={"TERM": "xterm", "PS1": "ready> ", "HISTFILE": ""}) as terminal:
            for line in "ls -l | cat", "stty -a", "sleep 9 & kill %1; wait", "exit 0":
                terminal.expect("ready> ")
                terminal.type(line + "\n")
            assert terminal.process.wait() == 0
    assert any("ICANON" in str(event["args"]) for event in compare(box)["ioctl"])
