"""A supervisor can put a verdict off, and wait on a descriptor of its own."""

import signal

import pytest

from harness.box import python, sh

SCRIPT = """
import errno, os, sys, threading
def enter():
    before = os.listdir("/proc/self/fd")
    try: os.chdir("/usr")
    except OSError as error: print(errno.errorcode[error.errno])
    print(os.getcwd() == "/usr", os.listdir("/proc/self/fd") == before)
thread = threading.Thread(target=enter); thread.start()
sys.stdin.readline(); os.rename("a", "b"); print("others go on")
thread.join()
"""


def start(box, argv, *before):
    box.fifo("answers")
    process = box.start(box.command([*before, "-s", box.supervisor("turnstile")], argv))
    assert "waiting for /usr" in process.stderr.readline()
    return process


@pytest.mark.parametrize(("answer", "output"), [("y", "True True\n"), ("n", "EACCES\nFalse True\n")])
def test_the_rest_of_the_tree_goes_on_until_the_answer(box, answer, output):
    box.write("a", "")
    process = start(box, python(SCRIPT))
    process.stdin.write("\n")
    assert process.stdout.readline() == "others go on\n"
    (box.dir / "answers").write_text(answer)
    assert process.communicate()[0] == output


def test_others_count_and_record_the_call_once(box):
    others = ["-s", "audit", "-p", "calls=chdir", "-s", "inject", "-p", "calls=chdir", "-p", "nth=2"]
    process = start(box, sh("cd /usr && pwd"), *others)
    (box.dir / "answers").write_text("y")
    output, errors = process.communicate()
    assert (output, errors.count("chdir(")) == ("/usr\n", 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_ends_the_wait(box, number):
    process = start(box, ["env", "-C", "/usr", "true"])
    process.send_signal(number)
    assert process.wait() == -number
