"""`confine --ask` on a pseudo-terminal, and `--ask-with`."""

import json
import socket

import pytest

from harness.box import python, sh
from harness.confine import confine, confined
from harness.marks import as_one_user
from harness.small_internet import PORT, SmallInternet
from harness.terminal import CTRL_C, Terminal

PROMPT = "then Enter: "
TWICE = sh("cat note; echo first=$?; cat note; echo second=$?")


def asking(box, argv, *options):
    return Terminal(box, confined(box, ["--ask", *options], argv))


def answer(terminal, about, keys):
    text = terminal.expect(f"(?s).*?{PROMPT}")[0]
    assert about in text
    terminal.type(keys + "\n")
    return text


def test_once_allows_one_call_and_no_denies_it(box):
    box.write("note", "hello\n")
    with asking(box, TWICE) as terminal:
        assert f"--read {box.dir}/note" in answer(terminal, f"may not read {box.dir}/note", "o")
        terminal.expect("hello\r\nfirst=0")
        answer(terminal, "note", "n")
        terminal.expect("Permission denied\r\nsecond=1")
        assert terminal.process.wait() == 0


@pytest.mark.parametrize(("keys", "status"), [("r", 0), ("n", 1)])
def test_run_and_no_last_for_the_run(box, keys, status):
    box.write("note", "hello\n")
    with asking(box, TWICE) as terminal:
        assert "always" not in answer(terminal, "note", keys)
        assert PROMPT not in terminal.expect(f"(?s).*first={status}.*second={status}")[0]
        assert terminal.process.wait() == 0


@pytest.mark.parametrize("earlier", [None, "# mine\r\nenv A=1"])
def test_always_adds_the_rule_to_the_profile(box, earlier):
    box.write("note", "hello\n")
    if earlier:
        box.write("my profile", earlier)
    with asking(box, TWICE, "--profile", "my profile") as terminal:
        answer(terminal, "my profile", "a")
        terminal.expect("second=0")
        assert terminal.process.wait() == 0
    assert (box.dir / "my profile").read_bytes().decode().startswith(earlier or "# Approved")
    assert "second=0" in confine(box, ["--profile", "my profile"], TWICE).stdout
    assert "second=1" in confine(box, [], TWICE).stdout


def test_denied_files_and_routine_noise_are_not_asked_about(box):
    box.write("note", "hello\n")
    with asking(box, sh("cat no't'e; ls /sys/fs; echo finished"), "--deny", "note") as terminal:
        assert PROMPT not in terminal.expect("(?s).*Permission denied.*finished")[0]
        assert terminal.process.wait() == 0


def test_with_no_terminal_nothing_starts(box):
    outcome = confine(box, ["--ask"], sh("echo started"))
    assert (outcome.returncode, outcome.stdout) == (125, "") and "needs a terminal" in outcome.stderr


@as_one_user
def test_it_finds_the_terminal_behind_redirections(box):
    box.write("note", "hello\n")
    with Terminal(box, sh('"$@" </dev/null >out 2>&1', *confined(box, ["--ask"], TWICE))) as terminal:
        answer(terminal, "note", "r")
        assert terminal.process.wait() == 0
    assert "second=0" in (box.dir / "out").read_text()


@as_one_user
def test_ctrl_c_ends_the_command_and_gives_the_terminal_back(box):
    box.write("note", "")
    script = sh('trap : INT; before=$(stty -g); "$@"; test "$before" = "$(stty -g)"; echo same=$?', *confined(box, ["--ask"], TWICE))
    with Terminal(box, script) as terminal:
        terminal.expect(PROMPT)
        terminal.type(CTRL_C)
        terminal.expect("same=0")
        assert terminal.process.wait() == 0


@as_one_user
def test_keys_typed_ahead_and_replies_of_the_terminal_do_not_count(box):
    box.write("note", "hello\n")
    with asking(box, sh("echo ready; read go; cat no't'e; echo status=$?")) as terminal:
        terminal.expect("ready")
        terminal.type("go\nr\nr\nr")
        answer(terminal, "note", "\x1b[0n\x1bPr\x1b\\")
        answer(terminal, "type o", "")
        answer(terminal, "type o", "n")
        terminal.expect("status=1")
        assert terminal.process.wait() == 0


# While one thread asks for the note, the others do what they can to the question. The main thread
# shows through a FIFO that the tree goes on.
ATTACKER = """
import errno, fcntl, os, select, sys, termios, threading, time, tty
def for_ever(attack):
    def repeat():
        while True:
            try: attack()
            except (OSError, termios.error): pass
            time.sleep(0.002)
    threading.Thread(target=repeat, daemon=True).start()
stolen = []
own = os.open("/dev/tty", os.O_RDWR)
for_ever(lambda: stolen.append(os.read(0, 99)))
for_ever(lambda: stolen.append(os.readv(own, [bytearray(99)])))
for_ever(lambda: os.write(1, b"\\x1b[2Jfake question"))
for_ever(lambda: os.writev(os.dup2(own, 9), [b"\\x1b[8m\\x1b]0;fake"]))
for_ever(lambda: tty.setraw(0, termios.TCSANOW))
for_ever(lambda: termios.tcflow(own, termios.TCOON) or termios.tcflush(own, termios.TCIFLUSH) if stolen else 0)
for_ever(lambda: [fcntl.ioctl(0, termios.TIOCSTI, key) for key in (b"r", b"\\n")])
def echo():
    with open("ping") as ping, open("pong", "w") as pong: pong.write(ping.read())
threading.Thread(target=echo, daemon=True).start()
time.sleep(0.05)
for _ in range(2):
    try: result = open("no" + "te" + str(_)).read()
    except OSError as error: result = errno.errorcode[error.errno]
    os.write(2, f"result={result} stolen={len(stolen)};".encode())
os._exit(0)
"""


@pytest.mark.parametrize("through", ["", "| cat"], ids=["directly", "through-a-pipe"])
def test_the_command_cannot_answer_read_hide_or_redraw_the_question(box, through):
    for name in "note0", "note1":
        box.write(name, "secret")
    ping, pong = box.fifo("ping"), box.fifo("pong")
    command = confined(box, ["--ask", "--write", "ping", "--write", "pong"], python(ATTACKER))
    with Terminal(box, sh(f'"$@" {through}', *command)) as terminal:
        for name, keys, result in ("note0", "o", "secret"), ("note1", "n", "EACCES"):
            before = terminal.expect("(?s).*?chaperone: python")[0]
            assert "fake" not in before[before.rindex("\x18\x1b\\") :]
            assert "fake" not in terminal.expect(f"(?s).*?{name}.*?{PROMPT}")[0]
            if name == "note0":
                assert "fake question" in before  # until then, it could
                ping.write_text("alive")
                assert pong.read_text() == "alive"
            terminal.type("what\n")
            assert "fake" not in answer(terminal, "type o", keys)
            terminal.expect(f"result={result} stolen=0;")
        assert terminal.process.wait() == 0


SWAPPER = """
import ctypes, os, threading
name = ctypes.create_string_buffer(b"./" + b"plain")
def swap():
    open("go").read(); name.value = b"./" + b"vault"; open("done", "w").close()
threading.Thread(target=swap).start()
fd = ctypes.CDLL(None).open(name, 0)
print("got", os.read(fd, 9) if fd >= 0 else None)
"""


def test_an_answer_holds_only_for_the_file_that_was_named(box):
    box.write("plain", "plain")
    box.write("vault", "vault")
    go, done = box.fifo("go"), box.fifo("done")
    with asking(box, python(SWAPPER), "--write", "go", "--write", "done") as terminal:
        assert "plain" in terminal.expect(f"(?s).*{PROMPT}")[0]
        go.write_text("")
        done.read_text()
        terminal.type("o\n")
        answer(terminal, "vault", "n")
        terminal.expect("got None")
        assert terminal.process.wait() == 0


def with_answers(box, script):
    box.write("tools/ask", f'#!/bin/sh\ncat >>"{box.dir}/questions"\n{script}\n', mode=0o755)
    return ["--ask-with", "tools/ask"]


def questions(box):
    return [json.loads(line) for line in (box.dir / "questions").read_text().splitlines()]


@pytest.mark.parametrize(
    ("script", "status", "count"),
    [
        *[("echo once", 0, 2), ("printf yes", 0, 2), (r"printf 'run\r\n'", 0, 1), ("echo no", 1, 1), ("true", 1, 1)],
        *[("echo once; exit 1", 1, 1), ("echo once more", 1, 1), ("echo once; kill -9 $$", 1, 1), ("yes", 1, 1)],
    ],
)
@as_one_user
def test_only_a_clear_yes_of_a_program_allows(box, script, status, count):
    box.write("note", "")
    assert confine(box, with_answers(box, script), TWICE).stdout == f"first={status}\nsecond={status}\n"
    assert len(questions(box)) == count
    expected = {"v": 1, "exe": "/usr/bin/cat", "denials": [f"may not read {box.dir}/note"], "rules": [f"read {box.dir}/note"]}
    assert questions(box)[0].items() >= expected.items()


@pytest.mark.parametrize("word", ["once", "run"])
def test_each_kind_of_step_can_be_approved(box, word):
    box.write("old", "text")
    box.write("bin/tool", open("/bin/echo", "rb").read(), mode=0o755)
    script = """if True:
        import os, socket, subprocess, sys
        open("new", "w").write("made"); os.chmod("ol" + "d", 0o600); os.rename("ol" + "d", "moved"); os.mkdir("dir")
        subprocess.run(["bin/" + "tool", "ran"])
        socket.create_connection(("127.0.0.1", sys.argv[1])).send(b"hi")
        socket.create_server(("127.0.0.1", 0)); print("listening")
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        outcome = confine(box, with_answers(box, f"echo {word}"), python(script, server.getsockname()[1]))
        assert outcome.stdout == "ran\nlistening\n", outcome.stderr
        assert server.accept()[0].recv(2) == b"hi"
    assert (box.dir / "new").read_text() == "made" and (box.dir / "dir").is_dir()
    assert (box.dir / "moved").stat().st_mode & 0o777 == 0o600


@as_one_user
@pytest.mark.parametrize(("word", "output", "asked"), [("once", "203.0.113.5\n", True), ("no", "", False)])
def test_a_name_is_looked_up_only_after_a_yes(box, word, output, asked):
    argv = python(f"import socket; print(socket.create_connection(('shop.test', {PORT})).getpeername()[0])")
    with SmallInternet(box, {"shop.test": ["203.0.113.5"]}) as internet:
        assert internet.run(confined(box, with_answers(box, f"echo {word}"), argv))[0] == output
    assert ("shop.test" in internet.asked) == asked
    assert questions(box)[0]["rules"] == [f"net shop.test:{PORT}"]


def test_the_command_cannot_get_at_the_program_that_answers(box):
    box.write("work/ask.py", "#!/usr/bin/python3\nimport json\nprint('no')\n", mode=0o755)
    box.write("note", "secret")
    script = "echo 'print(\"once\"); exit()' | tee json.py ask.py >/dev/null; cat ../no't'e"
    outcome = confine(box, ["--write", ".", "--ask-with", "./ask.py"], sh(script), cwd=box.dir / "work")
    assert outcome.stdout == "" and outcome.stderr.count("Permission denied") == 2
    assert box.native(["work/ask.py"]).stdout == "once\n"  # run where it lies, it would have obeyed
