"""--explain ends in a working command within two runs."""

import shlex

import pytest
from harness.box import python, sh
from harness.confine import confine


def converge(box, argv, **native):
    """The options from two runs, with which the command must then work, and work again."""
    options = []
    for _ in range(2):
        report = confine(box, ["--explain", *options], argv, cwd=box.dir / "p", **native).stderr
        options += shlex.split(report.partition("add: ")[2].partition("\n")[0])
    outcomes = [confine(box, options, argv, engine, cwd=box.dir / "p", **native) for engine in ("landlock", "monitor")]
    assert [(each.returncode, each.stderr) for each in outcomes] == [(0, "")] * 2, options
    for name in ".env", "../other":
        assert confine(box, options, sh(f"cat {name}"), cwd=box.dir / "p", **native).stdout == ""
    return shlex.join(options).replace(str(box.dir), "~"), outcomes[0].stdout


@pytest.fixture(autouse=True)
def project(box):
    box.write("p/.env", "SECRET")
    box.write("other", "SECRET")


# One name in twelve has no digit. It reads like a word, and takes one more round and option.
TEMPFILE = """
import os, tempfile
names = tempfile._get_candidate_names()
tempfile._get_candidate_names = lambda: (name for name in names if any(map(str.isdigit, name)))
os.unlink(tempfile.mkstemp(dir='.', prefix='job-')[1])
"""

JOBS = {
    "numbered": (sh("set -e; for i in $(seq 12); do : >f$(printf %02d $i).png; done"), "--may-write '~/p/f[0-9]*.png'"),
    "sqlite3": (["sqlite3", "app.db", "pragma journal_mode=wal; create table if not exists t(a); insert into t values(1)"], None),
    "sqlite3, with no ending": (["sqlite3", "notes", "create table if not exists t(a); insert into t values(1)"], None),
    "a temporary and a rename": (sh("t=$(mktemp out.XXXXXXXXXX) && echo x >$t && mv $t out"), None),
    "a process id": (sh("set -e; echo x >out.$$.tmp; mv out.$$.tmp out"), None),
    "tempfile": (python(TEMPFILE), "--create '~/p/job-*'"),
    "a scratch directory": (sh("d=$(mktemp -d -p .) && : >$d/a && rm -r $d"), None),
    "several outputs": (sh("set -e; for name in a b c d; do : >$name; done"), None),
    "a free port": (
        python("import socket as s; p = s.create_server(('127.0.0.1', 0)).getsockname(); a = s.create_server(p); s.create_connection(p)"),
        "--listen '*'",
    ),
    "a random port": (python("import random, socket as s; s.socket(type=2).bind(('127.0.0.1', random.randint(61000, 65000)))"), "--listen '*'"),
    "its own datagrams": (
        python("import socket as s; a = s.socket(type=2); a.bind(('127.0.0.1', 0)); s.socket(type=2).sendto(b'x', a.getsockname())"),
        "--listen '*'",
    ),
}  # fmt: skip


@pytest.mark.parametrize("job", JOBS)
def test_names_and_ports_that_change(box, job):
    argv, expected = JOBS[job]
    options, _ = converge(box, argv)
    assert expected in (None, options)


def test_a_program_that_stops_at_each_input(box):
    for name in "abcd":
        box.write(f"p/{name}", name)
        box.write(f"data/{name}", name)
    read = "import sys\nfor name in 'abcd': print(open(sys.argv[1] + name).read(), end='')"
    assert converge(box, python(read, "./")) == ("--read ~/p/a --may-read ~/p", "abcd")
    assert converge(box, python(read, "../data/")) == ("--read ~/data", "abcd")


def test_a_build_gets_the_project(box):
    box.write("p/m.c", "int main() {}")
    box.write("p/Makefile", "all: m\n")
    assert converge(box, ["make", "-s"])[0] == "--list ~/p --profile project"


def test_a_series_opens_no_file_that_is_there(box):
    box.write("p/report2023.txt", "SECRET")
    options, _ = converge(box, sh("echo >report$((2024)).txt"))
    assert options == "--write ~/p/report2024.txt --create '~/p/report[0-9]*.txt'"


def test_a_variable_that_was_removed(box):
    env = {"API_URL": "u", "OTHER_TOKEN": "t"}
    box.write("p/job.py", "import os; print(os.environ['API_URL'])")
    for argv in sh("echo ${API_URL:?}"), ["python3", "-I", "job.py"], ["printenv", "API_URL"]:
        assert converge(box, argv, env=env) == ("--env API_URL", "u\n")
    assert confine(box, ["--explain"], sh("echo $API_URL"), env=env).stderr.endswith("bring them: --env API_URL\n")
    report = confine(box, ["--explain"], python("import os; os.environ['API' + '_URL']"), env=env).stderr
    assert "--env NAME keeps: API_URL" in report and "nothing that matters" not in report


def test_the_private_home(box):
    box.write(".jobrc", "setting")
    assert converge(box, sh("test -f ~/.jobrc && cat ~/.jobrc")) == ("--env HOME --read ~/.jobrc", "setting")
    report = confine(box, ["--explain"], sh("echo x >~/result")).stderr
    assert "left 'result' in its private home" in report and "nothing that matters" not in report


def test_gits_identity(box):
    box.write(".gitconfig", "[user]\nname = Ann\nemail = a@b\n")
    assert converge(box, sh("cd /; git config user.name")) == ("--profile git", "Ann\n")


@pytest.mark.parametrize("family", ["AF_NETLINK, socket.SOCK_RAW, 15", "AF_VSOCK", "AF_INET, socket.SOCK_STREAM, 262"])
def test_a_refused_socket_family(box, family):
    report = confine(box, ["--explain"], python(f"import socket; socket.socket(socket.{family})")).stderr
    summary = [line for line in report.splitlines() if line.startswith("chaperone") and "deny socket" not in line]
    assert any(line.endswith("may use only TCP, UDP and Unix sockets") for line in summary)
    assert "nothing that matters" not in report


def test_it_offers_no_more_than_the_job_shows_a_need_for(box):
    box.write("p/a.csv", "a")
    assert box.native(sh("cd p; git init -q; git -c user.name=n -c user.email=e commit -qm m --allow-empty")).returncode == 0
    assert "project" not in converge(box, ["git", "log", "-1"])[0]
    report = confine(box, ["--explain", "--write", "a.csv.gz"], ["gzip", "a.csv"], cwd=box.dir / "p").stderr
    assert report.endswith(f"add: --list {box.dir}/p --write {box.dir}/p/a.csv\n")


def test_directories_on_the_command_line(box):
    for name in "in/a", "in/b", "out/old":
        box.write(f"p/{name}", name)
    assert converge(box, ["rsync", "-r", "in/", "out/"])[0] == "--read ~/p/in --write ~/p/out"
