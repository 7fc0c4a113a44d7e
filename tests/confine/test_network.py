"""--net, --listen and Unix sockets, on servers that each test starts."""

import socket

import pytest
from harness.box import python, sh
from harness.confine import ENGINES, confine, loopback_servers

each_engine = pytest.mark.parametrize("engine", ENGINES)

REACH = """
import socket, sys
for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
    try:
        family, _, _, _, address = socket.getaddrinfo(sys.argv[1], sys.argv[2], type=kind)[0]
        client = socket.socket(family, kind)
        client.sendto(b"x", address) if kind == socket.SOCK_DGRAM else client.connect(address)
        print("reached")
    except OSError:
        print("refused")
"""
BOTH, NEITHER = "reached\nreached\n", "refused\nrefused\n"


@pytest.mark.parametrize(
    ("host", "rule", "expected"),
    [
        ("127.0.0.1", None, NEITHER),
        ("127.0.0.1", "127.0.0.1:{}", BOTH),
        ("127.0.0.1", "127.0.0.1:*", BOTH),
        ("127.0.0.1", "localhost:{}", BOTH),
        ("127.0.0.1", "127.0.0.1:1", NEITHER),
        ("127.0.0.5", "127.0.0.4/30:{}", BOTH),
        ("127.0.0.8", "127.0.0.4/30:{}", NEITHER),
        ("127.0.0.1", "[::1]:*", NEITHER),
        ("::1", "[::1]:{}", BOTH),
        ("::1", "[::]/126:*", BOTH),
        ("::1", "127.0.0.0/8:*", NEITHER),
    ],
)
def test_a_net_rule(box, host, rule, expected):
    if ":" in host and box.native(sh("grep -q lo /proc/net/if_inet6")).returncode != 0:
        pytest.skip("this machine has no IPv6")
    with loopback_servers(host) as (tcp, _):
        port = tcp.getsockname()[1]
        options = ["--net", rule.format(port)] if rule else []
        assert confine(box, options, python(REACH, host, port)).stdout == expected
        assert box.native(python(REACH, host, port)).stdout == BOTH


def test_with_no_rule_no_datagram_comes_in(box):
    script = """
import contextlib, socket
listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
with contextlib.suppress(OSError):
    listener.send(b"to nowhere")
print(listener.getsockname()[1] > 0)
"""
    assert box.native(python(script)).stdout == "True\n"
    assert confine(box, [], python(script)).stdout == "False\n"


def test_a_listen_rule(box):
    script = """
import socket, sys
server = socket.socket()
server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
server.bind((sys.argv[1], int(sys.argv[2])))
server.listen()
"""
    with socket.socket() as holder:
        box.own(holder.fileno())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]

        def listens(rule, host, number=port):
            return confine(box, ["--listen", rule], python(script, host, number)).returncode == 0

        assert listens(port, "127.0.0.1")
        assert not listens(port, "0.0.0.0")
        assert not listens(port, "127.0.0.1", 0)
        assert not listens(1, "127.0.0.1")
        assert listens(f"0.0.0.0:{port}", "0.0.0.0")
        assert listens("*", "127.0.0.1", 0)
        report = confine(box, ["--explain"], python(script, "127.0.0.1", port)).stderr
        assert report.endswith(f"add: --listen {port}\n")


@each_engine
def test_unix_sockets_of_the_sandbox_and_granted_ones(box, engine):
    script = """
import os, socket
os.chdir(os.environ["TMPDIR"])
server = socket.create_server("own", family=socket.AF_UNIX)
socket.socket(socket.AF_UNIX).connect("own")
left, right = socket.socketpair()
socket.send_fds(left, [b"x"], [0])
print(len(socket.recv_fds(right, 1, 1)[1]))
"""
    assert confine(box, [], python(script), engine).stdout == "1\n"
    with socket.create_server(str(box.dir / "agent"), family=socket.AF_UNIX):
        box.own(box.dir / "agent")
        connect = python("import socket; socket.socket(socket.AF_UNIX).connect('agent')")
        assert confine(box, ["--write", "."], connect, engine).returncode == 1
        assert confine(box, ["--write", "agent"], connect, engine).returncode == 0


def test_its_own_server_is_refused_until_it_listens(box):
    script = """
import socket
server = socket.socket()
server.bind(("127.0.0.1", 0))
print(socket.socket().connect_ex(server.getsockname()))
server.listen()
print(socket.socket().connect_ex(server.getsockname()))
"""
    assert confine(box, ["--listen", "*"], python(script)) == box.native(python(script))
