"""Real programs lose their secrets, and give the same results as natively."""

import shutil
import socket
import urllib.request

import pytest

from harness.box import python, sh, traceable
from harness.processes import wait_until
from harness.workloads import write_c_project

SECRET = "swordfish-" + "4f9a1c77e02b" * 6
# The start of a freed block is overwritten by the allocator in any case.
TAIL = SECRET[-40:]
FORGETFUL_BASH = "password=$(cat secret); copy=x$password; unset password copy; "


def test_a_secret_that_bash_has_unset_is_gone_from_its_heap(box, shred):
    box.write("secret", SECRET + "\n")
    argv = traceable("bash", "-c", FORGETFUL_BASH + "echo ready; read")

    def copies(command):
        process = box.start(command)
        assert process.stdout.readline() == "ready\n"
        found = shred.residue(process.pid, TAIL)
        process.communicate()
        return found["[heap]"]

    assert copies(argv) > 0
    assert copies(shred.command(argv)) == 0


def test_a_secret_that_bash_has_unset_is_gone_from_its_core_dump(box, shred, core_of):
    box.write("secret", SECRET + "\n")
    argv = ["bash", "-c", FORGETFUL_BASH + "kill -ABRT $$"]
    assert shred.residue(core_of(argv), TAIL).total() > 0
    assert shred.residue(core_of(shred.command(argv)), TAIL) == {}


GIT = """rm -rf repo; git init -q repo; cd repo; seq 20000 | split -l 500; git add .
git -c user.name=a -c user.email=a@b commit -qm one; git gc -q; git fsck; git rev-parse HEAD:"""
SQL = """create table t as with recursive n(i) as (select 1 union all select i + 1 from n
where i < 50000) select i, printf('%08x', i * 7919 % 100003) s from n; create index x on t(s);
select count(distinct s), sum(i), max(s), length(group_concat(s)) from t"""
PERL = """my %h; $h{$_ % 999} .= "x$_" for 1 .. 200000;
print length(join "", map { $h{$_} } sort keys %h), `echo child`"""
PYTHON = """import json, hashlib
data = {str(i): list(range(i % 200)) for i in range(5000)}
print(hashlib.md5(json.dumps(json.loads(json.dumps(data))).encode()).hexdigest())"""

PROGRAMS = {
    "gcc": sh("make -sB -j3 && cksum program *.o"),
    "git": sh(GIT),
    "sqlite3": ["sqlite3", ":memory:", SQL],
    "sort": sh("seq 200000 | sort -r -S 1M --parallel=2 | cksum"),
    "perl": ["perl", "-e", PERL],
    "python3": python(PYTHON),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_the_same_results(box, shred, name):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    write_c_project(box)
    expected = box.native(PROGRAMS[name])
    assert expected.returncode == 0 and expected.stdout
    for period in (1, 0.01):
        assert box.native(shred.command(PROGRAMS[name], period=period)) == expected
    assert shred.notes() == []


NGINX = """daemon off; pid pid; worker_processes 2; events {{}}
http {{ access_log off; gzip on; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
  uwsgi_temp_path t; scgi_temp_path t; server {{ listen 127.0.0.1:{port}; root .; }} }}"""


@pytest.mark.parametrize("period", [1, 0.01])
def test_nginx_serves_the_same_bytes(box, shred, period):
    if not shutil.which("nginx", path=box.env["PATH"]):
        pytest.skip("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    box.write("nginx.conf", NGINX.format(port=port))
    page = box.write("page", "".join(f"{number}\n" for number in range(50000)))
    argv = ["nginx", "-p", box.dir, "-c", "nginx.conf", "-e", "stderr"]
    server = box.start(shred.command(argv, period=period))
    wait_until((box.dir / "pid").exists, "nginx listens")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(100):
        with direct.open(f"http://127.0.0.1:{port}/page") as answer:
            assert answer.read() == page.read_bytes()
    server.terminate()
    assert (*server.communicate(), server.returncode) == ("", "", 0)
