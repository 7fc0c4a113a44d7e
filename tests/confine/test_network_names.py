"""Names in --net rules, against a DNS server in a network namespace of the test's own."""

import shlex

import pytest
from harness.box import python, sh
from harness.confine import ENGINES, confined
from harness.small_internet import PORT, SERVER, SmallInternet

# Says of each host on its input where that has led.
VISIT = python(f"""
import socket, sys
for line in sys.stdin:
    host, _, port = line.strip().partition(" ")
    try:
        print(socket.create_connection((host, port or {PORT})).getpeername()[0])
    except socket.gaierror:
        print("unknown")
    except OSError as error:
        print("denied" if isinstance(error, PermissionError) else "refused")
""")

NAMES = {"api.test": ["127.0.0.77"], "leak.test": ["203.0.113.2"], "a.cdn.test": ["203.0.113.3"],
         "x.y.cdn.test": ["203.0.113.4"], "cdn.test": ["203.0.113.5"], "evilcdn.test": ["203.0.113.6"],
         "db.corp.test": ["10.1.1.1"]}  # fmt: skip


def visit(net, argv, *hosts):
    return net.run(argv, "".join(f"{host}\n" for host in hosts))[0].split()


def under(box, *hosts, engine="landlock", argv=VISIT):
    return confined(box, [f"--net={host}:{PORT}" for host in hosts], argv, engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_only_allowed_names_resolve_and_no_other_query_leaves(box, engine):
    hosts = ["api.test", "API.test.", "a.cdn.test", "x.y.cdn.test", "listed.cdn.test", "db", "a.cdn.test 80", "none.cdn.test"]
    others = ["leak.test", "cdn.test", "evilcdn.test", "a.cdn.test.leak.test"]
    with SmallInternet(box, NAMES, search="corp.test") as net:
        argv = under(box, "api.test", "*.CDN.test", "db", engine=engine)
        assert visit(net, argv, *hosts, *others, "203.0.113.2") == [
            *["127.0.0.77", "127.0.0.77", "203.0.113.3", "203.0.113.4", "203.0.113.9", "10.1.1.1", "denied", "unknown"],
            *["unknown"] * len(others),
            "denied",
        ]
        assert set(net.asked) == {"api.test", "a.cdn.test", "x.y.cdn.test", "none.cdn.test", "db.corp.test"}
        assert visit(net, VISIT, "leak.test", "a.cdn.test 80") == ["203.0.113.2", "refused"]


def test_a_wildcard_reaches_no_private_address(box):
    inner = ["127.0.0.1", "0.0.0.0", "10.2.3.4", "172.31.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"]
    inner6 = ["::1", "::", "::ffff:127.0.0.1", "fe80::1", "fd00::1", "64:ff9b::a00:1", "2002:7f00:1::"]
    names = {f"n{index}.cdn.test": [address] for index, address in enumerate(inner + inner6)}
    with SmallInternet(box, names | {"both.cdn.test": ["10.2.3.4", "203.0.113.3"]}) as net:
        assert visit(net, under(box, "*.cdn.test"), *names, *inner, "inner.cdn.test", "both.cdn.test") == [
            *["unknown"] * len(names),
            *["denied"] * (len(inner) + 1),
            "203.0.113.3",
        ]
        assert visit(net, VISIT, "n2.cdn.test", "inner.cdn.test") == ["10.2.3.4", "10.0.0.9"]
        assert visit(net, under(box, "*.cdn.test", "n2.cdn.test"), "n2.cdn.test") == ["10.2.3.4"]


def test_a_long_job_follows_a_changing_address(box):
    with SmallInternet(box, {}) as net:
        job = net.start(under(box, "api.test", "*.cdn.test"))

        def ask(host):
            job.stdin.write(f"{host}\n")
            return job.stdout.readline().strip()

        assert ask("api.test") == "unknown"
        for address in ["203.0.113.1", "203.0.113.2"]:
            net.names = {"api.test": [address], "a.cdn.test": [address + "0"]}
            assert [ask("api.test"), ask("a.cdn.test")] == [address, address + "0"]
        assert job.communicate() == ("", "")


def test_an_allowed_names_address_needs_no_lookup(box):
    with SmallInternet(box, NAMES) as net:
        assert visit(net, under(box, "api.test", "localhost"), "127.0.0.77", "localhost") == ["127.0.0.77", "127.0.0.1"]


def test_any_host_brings_any_name_and_an_allowed_server_any_query(box):
    with SmallInternet(box, NAMES) as net:
        assert visit(net, under(box, "*"), "leak.test", "api.test") == ["203.0.113.2", "127.0.0.77"]
        argv = confined(box, ["--net", f"{SERVER}:53", "--net", f"*.cdn.test:{PORT}"], VISIT)
        assert visit(net, argv, "a.cdn.test", "leak.test") == ["203.0.113.3", "denied"]


MUSL = """
#include <netdb.h>
#include <stdio.h>
int main(int n, char** v) { struct addrinfo* a; puts(getaddrinfo(v[1], 0, 0, &a) ? "unknown" : "found"); }
"""
C_ARES = "require('dns').resolve4(process.argv[1], error => console.log(error ? 'unknown' : 'found'))"


@pytest.mark.parametrize("resolver", [["./musl"], ["node", "-e", C_ARES]], ids=["musl", "c-ares"])
def test_resolvers_that_check_who_has_answered(box, resolver):
    box.write("musl.c", MUSL)
    assert box.native(sh("musl-gcc -static musl.c -o musl")).returncode == 0
    with SmallInternet(box, NAMES) as net:
        for name, result in [("a.cdn.test", "found\n"), ("leak.test", "unknown\n")]:
            assert net.run(under(box, "*.cdn.test", argv=[*resolver, name]))[0] == result
        assert set(net.asked) == {"a.cdn.test"}


def test_a_query_of_its_own_making_carries_nothing_out(box):
    script = f"""
import socket
def ask(labels, kind, more=b""):
    client = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    name = b"".join(bytes([len(label)]) + label for label in labels)
    client.sendto(b"id\\1\\0\\0\\1" + bytes(6) + name + bytes([0, 0, kind, 0, 1]) + more, ("{SERVER}", 53))
    print(client.recv(512)[7])
ask([b"secret.cdn", b"test"], 1)
ask([b"secret", b"cdn", b"test"], 16)
ask([b"a", b"cdn", b"test"], 1, b"secret")
print(socket.socket().connect_ex(("{SERVER}", 53)))
"""
    with SmallInternet(box, NAMES) as net:
        assert net.run(under(box, "*.cdn.test", argv=python(script)))[0].split() == ["0", "0", "1", "13"]
        assert set(net.asked) == {"a.cdn.test"}
        net.run(python(script))
        assert "secret.cdn.test" in net.asked


def test_port_53_of_an_allowed_host_is_no_way_to_the_resolver(box):
    query = r'b"id\1\0\0\1" + bytes(6) + b"\4leak\4test\0\0\1\0\1"'
    send = python(f"import socket; s = socket.socket(type=2); s.connect(('203.0.113.3', 53)); s.send({query}); s.recv(9)")
    with SmallInternet(box, NAMES) as net:
        report = net.run(confined(box, ["--net", "203.0.113.3:*", "--net", "*.cdn.test:*"], send))[1]
        assert "ConnectionRefusedError" in report and net.asked == []


def test_the_tree_does_not_wait_for_a_slow_resolver(box):
    with SmallInternet(box, NAMES) as net:
        net.may_answer.clear()
        job = net.start(under(box, "api.test", "leak.test"))
        job.stdin.write("203.0.113.9\n")
        assert job.stdout.readline() == "denied\n"
        net.may_answer.set()
        assert job.communicate("api.test\n")[0] == "127.0.0.77\n"


def test_explain_and_learn_give_the_name_that_was_asked_for(box):
    with SmallInternet(box, NAMES, search="corp.test") as net:
        report = net.run(confined(box, ["--explain"], VISIT), "api.test\ndb\n")[1]
        assert net.asked == []
        options = shlex.split(report.split("add:")[-1])
        assert options == ["--net", f"api.test:{PORT}", "--net", f"db.corp.test:{PORT}"]
        visit(net, [box.stage.chaperone, "learn", "-o", "p", "--", *VISIT], "api.test", "db")
        assert f"net api.test:{PORT}" in (box.dir / "p").read_text().splitlines()
        for rules in options, ["--profile", "p"]:
            assert visit(net, confined(box, rules, VISIT), "api.test", "db") == ["127.0.0.77", "10.1.1.1"]


@pytest.mark.parametrize("host", ["a*.test", "*.*.test", "*test", "a.*", "*..test"])
def test_a_bad_wildcard(box, host):
    outcome = box.native(under(box, host))
    assert outcome.returncode == 125 and "a wildcard stands before a domain" in outcome.stderr
