"""The specs in supervisors/examples, on real programs."""

import socket

import pytest

from harness.box import PYTHON, python, sh
from harness.stage import SOURCE_ROOT

pytestmark = pytest.mark.xdist_group("examples")

EXAMPLES = SOURCE_ROOT / "supervisors/examples"
UNTRUSTED = ["--log", "log", "-s", "untrusted-utility", "-p", "scratch=scratch"]


def test_an_untrusted_utility_does_its_work(box):
    box.write("words", "b\na\n")
    box.write("scratch/old", "")
    assert box.run(UNTRUSTED, ["sort", "-o", "sorted", "words"]).returncode == 0
    assert (box.dir / "sorted").read_text() == "a\nb\n"
    assert box.run(UNTRUSTED, ["cp", "words", "scratch/old"]).returncode == 0
    assert box.run(UNTRUSTED, ["rm", "scratch/old"]).returncode == 0
    assert box.run(UNTRUSTED, sh("echo a >/dev/stdout")) == box.native(sh("echo a >/dev/stdout"))
    assert box.events() == []


@pytest.mark.parametrize(
    "harm",
    [
        ["cp", "/dev/null", "kept"],
        ["cp", "/dev/null", "scratch/link"],
        ["truncate", "-s0", "kept"],
        ["rm", "kept"],
        ["mv", "kept", "scratch"],
        ["ln", "kept", "scratch/hard"],
        ["chmod", "777", "kept"],
        ["mkdir", "new"],
        ["env", "true"],
        sh("(:)"),
        python("import socket; socket.create_server(('127.0.0.1', 0))"),
    ],
    ids=lambda harm: harm[0].rpartition("/")[2],
)
def test_an_untrusted_utility_does_no_harm(box, harm):
    kept = box.write("kept", "kept")
    box.write("scratch/old", "")
    (box.dir / "scratch/link").symlink_to(kept)
    assert box.run(UNTRUSTED, harm).returncode != 0
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == ("kept", 0o644)
    assert box.events()[0]["where"].startswith("untrusted-utility.sup:")
    assert box.native(harm).returncode == 0


SEND = """
import socket, sys
early = socket.create_connection(("127.0.0.1", sys.argv[1])) if sys.argv[2] == "early" else None
open("ready", "w").close()
data = sys.stdin.buffer.read()
(early or socket.create_connection(("127.0.0.1", sys.argv[1]))).sendall(data)
"""


@pytest.mark.parametrize("connects", ["early", "late"])
def test_no_secret_leaks_through_a_pipeline(box, compiled, connects):
    box.write("keys/key", "secret")
    box.write("public", "public")
    box.fifo("ready")
    options = compiled(EXAMPLES / "no-leak.sup", secrets="keys")

    def received(run, name):
        with socket.create_server(("127.0.0.1", 0)) as server:
            sender = python(SEND, server.getsockname()[1], connects)
            run(sh(f'cat ready {name} | tr a-z A-Z | "$@"', *sender))
            server.setblocking(False)
            try:
                with server.accept()[0] as connection:
                    return connection.recv(100)
            except BlockingIOError:
                return b""

    assert received(box.native, "keys/key") == b"SECRET"
    assert received(lambda argv: box.run(options, argv), "public") == b"PUBLIC"
    assert received(lambda argv: box.run(options, argv), "keys/key") == b""


def test_a_secret_that_is_moved_has_been_read(box, compiled):
    box.write("keys/key", "secret")
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        send = f"cat moved/key >/dev/udp/127.0.0.1/{server.getsockname()[1]}"
        script = ["bash", "-c", f"ln keys/key other || mv keys moved; {send}"]
        box.native(["bash", "-c", send.replace("moved", "keys")])
        assert server.recv(99) == b"secret"
        assert box.run(compiled(EXAMPLES / "no-leak.sup", secrets="keys"), script).returncode == 1
    assert box.events()[-1]["message"] == "a secret has been read" and not (box.dir / "other").exists()


def test_a_parameter_without_a_default_must_be_given(box, compiled):
    outcome = box.run(compiled(EXAMPLES / "no-leak.sup"), ["true"])
    assert outcome.returncode == 125 and "-p secrets=VALUE" in outcome.stderr


def test_one_file_is_shown_in_place_of_another(box, compiled):
    box.write("etc/real", "real\n")
    box.write("a longer name", "stand-in\n")
    options = compiled(EXAMPLES / "redirect.sup", **{"from": "etc/real", "to": "a longer name"})
    script = sh("cd etc; cat real; stat -c %s ../etc/real; ls")
    assert box.native(script).stdout == "real\n5\nreal\n"
    assert box.run(options, script).stdout == "stand-in\n9\nreal\n"


def test_only_listed_programs_run(box, compiled):
    options = compiled(EXAMPLES / "only-run.sup", programs="/bin/cat,/bin/env,tool")
    box.write("text", "text\n")
    (box.dir / "cat").symlink_to("/bin/id")
    (box.dir / "alias").symlink_to("/bin/cat")
    script = sh("env cat text; ./alias text; id -u; ./cat -u")
    assert box.native(script).stdout == f"text\ntext\n{box.uid}\n{box.uid}\n"
    assert box.run(options, script).stdout == "text\ntext\n"
    assert {event["message"] for event in box.events() if event["action"] == "deny"} == {
        "/usr/bin/id is not on the list"
    }

    # A listed name keeps the meaning that it had at the start.
    script = python("import os; os.symlink('/bin/id', 'tool'); os.execv('tool', ['id'])")
    assert "PermissionError" in box.run(options, script).stderr


SERVER = """
import os
def show():
    for name in "etc/key", "srv/page":
        try:
            print(open(name).read())
        except PermissionError:
            print("-")
show()
os.seteuid(65534 if os.getuid() == 0 else os.getuid())
show()
"""


def test_a_server_has_other_files_after_it_drops_privileges(box, compiled):
    box.write("etc/key", "key")
    box.write("srv/page", "page")
    options = compiled(EXAMPLES / "server.sup", setup="etc", served="srv")
    assert box.native(python(SERVER)).stdout.split() == ["key", "page", "key", "page"]
    assert box.run(options, python(SERVER)).stdout.split() == ["key", "-", "-", "page"]
    if box.is_root:
        back = [PYTHON, "-Sc", "import os; os.seteuid(1); os.seteuid(0)"]
        assert (box.native(back).returncode, box.run(options, back).returncode) == (0, 1)


RELEASED = {
    "redirect": 'on fileOpen(f) || fileProbe(f) when f == "real" { f.set(path("other")); }',
    "no-leak": """on shared sequence (fileRead(f) | isInDir(f, "keys")); any*;
            ((netConnect(to) | to.family != AF_UNIX) || (writeFd(fd) | fd.address.port >= 0)) { abort(EACCES); }
        on fileLink(f) || fileRename(f) when isInDir(f, "keys") || isInDir("keys", f) { abort(EACCES); }""",
    "keep": 'on fileRemove(f) when matches(f, "*.md") { abort(EPERM); }',
    "keys": """state map<string, int> reads; event keyRead(Path f) ::= (fileRead(f) | matches(f, "*.pem"));
        on keyRead(f) when reads.size > 1000 { abort(EACCES); } after keyRead(f) { reads[f] += 1; }""",
}


@pytest.mark.parametrize("name", RELEASED)
def test_the_specs_of_the_first_manual_allow_the_same_harmless_work(box, rules, name):
    box.write("keys/key", "secret")
    work = """set -e; mkdir -p w/a; cd w; echo a >a/n.md; echo b >a/k; sed -i s/a/b/ a/n.md; ln a/k l; cp -al a c
        python3 -Sc 'import os; os.rename("a", "b"); os.rename("l", "b/l")'
        git init -q; git add .; git -c user.name=n -c user.email=e commit -qm m; cat b/*"""
    outcome = box.run(rules(RELEASED[name]), sh(work))
    assert (outcome.returncode, outcome.stdout, box.events()) == (0, "b\nb\nb\n", [])
