"""--net, --listen and Unix sockets, on servers that each test starts."""

import socket
import struct
import threading

import pytest
from harness.box import python, sh
from harness.confine import ENGINES, confine, confined, loopback_servers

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


class Resolver:
    """Says that every name is 127.0.0.77, to programs in a mount namespace of their own."""

    def __init__(self, box):
        if not box.is_root or box.native(["unshare", "--mount", "true"]).returncode != 0:
            pytest.skip("it takes root to serve port 53 and to replace resolv.conf")
        self.asked = []
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        for last in range(1, 255):
            try:
                self._socket.bind((f"127.77.53.{last}", 53))
                break
            except OSError:
                continue
        box.write("resolv.conf", f"nameserver {self._socket.getsockname()[0]}\n")
        box.write("nsswitch.conf", "passwd: files\nhosts: files dns\n")
        script = 'for f in *.conf; do mount --bind $f /etc/$f || exit; done; exec "$@"'
        self.prefix = ["unshare", "--mount", *sh(script)]
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while (received := self._socket.recvfrom(512))[0]:
            query, client = received
            question = query[12 : query.index(b"\0", 12) + 5]
            self.asked.append(question)
            is_a = question.endswith(b"\0\1\0\1")
            answer = b"\xc0\x0c" + struct.pack("!HHIH4B", 1, 1, 60, 4, 127, 0, 0, 77)
            header = query[:2] + struct.pack("!5H", 0x8180, 1, is_a, 0, 0)
            self._socket.sendto(header + question + answer * is_a, client)


@each_engine
def test_a_name_resolves_inside_and_no_query_leaves(box, engine):
    with Resolver(box) as resolver, loopback_servers("127.0.0.77") as (tcp, _):
        port = tcp.getsockname()[1]

        def reach(name):
            rule = ["--net", f"api.test:{port}"]
            argv = confined(box, rule, python(REACH, name, port), engine)
            return box.native([*resolver.prefix, *argv]).stdout

        assert reach("api.test") == BOTH
        assert reach("leak.test") == NEITHER
        assert not any(b"leak" in question for question in resolver.asked)
        assert box.native([*resolver.prefix, *python(REACH, "leak.test", port)]).stdout == BOTH


def test_learn_writes_the_name_that_was_asked_for(box):
    with Resolver(box) as resolver, loopback_servers("127.0.0.77") as (tcp, _):
        port = tcp.getsockname()[1]
        argv = python(REACH, "api.test", port)
        box.native([*resolver.prefix, box.stage.chaperone, "learn", "-o", "p", "--", *argv])
        lines = (box.dir / "p").read_text().splitlines()
        assert [line for line in lines if line.startswith("net")] == [f"net api.test:{port}"]
        again = confined(box, ["--profile", "p"], argv)
        assert box.native([*resolver.prefix, *again]).stdout == BOTH
