"""A granted file that a process outside replaces gives the same result under each engine."""

import os

import pytest
from harness.box import python, sh
from harness.confine import ENGINES, confined

each_engine = pytest.mark.parametrize("engine", ENGINES)

READER = """
import sys
for name in sys.stdin:
    try:
        print(open(name.strip()).read())
    except OSError as error:
        print(error.strerror)
"""


def asker(job):
    def ask(line):
        job.stdin.write(f"{line}\n")
        return job.stdout.readline().strip()

    return ask


def save(box, name, text):
    """As an editor does, with a backup."""
    box.write("new", text)
    os.replace(box.dir / name, box.dir / f"{name}~")
    os.replace(box.dir / "new", box.dir / name)


@each_engine
@pytest.mark.parametrize("rule", ["--read", "--may-read", "--read-only", "--write"])
def test_a_rule_follows_the_name(box, engine, rule):
    box.write("conf", "0")
    box.write("secret", "SECRET")
    job = box.start(confined(box, [rule, "./conf"], python(READER), engine))
    ask = asker(job)
    for version in range(1, 4):
        assert ask("conf") == str(version - 1)
        save(box, "conf", str(version))
        assert [ask("conf~"), ask("secret")] == ["Permission denied"] * 2
    (box.dir / "conf").unlink()
    assert ask("conf") == "No such file or directory"
    (box.dir / "conf").symlink_to("secret")
    assert ask("conf") == "Permission denied"
    job.communicate()


@each_engine
def test_a_file_on_the_command_line_and_a_granted_program_and_directory(box, engine):
    def make(text):
        for name in "input", "d/file":
            box.write(name, f"{text}\n")
        box.write("bin/tool", f"#!/bin/sh\necho {text}\n", 0o755)
        box.write("out/old", "")

    shell = sh("while read line; do eval \"$line\" 2>/dev/null || echo no; done", "input")
    for rules, lines in [([], ["cat input"]), (["--read", "d"], ["cat d/file"]), (["--read", "bin/tool"], ["bin/tool"])]:
        make("old")
        job = box.start(confined(box, [*rules, "--write", "out"], shell, engine))
        ask = asker(job)
        assert [ask(line) for line in lines] == ["old"]
        assert box.native(sh("rm -r input d bin/tool out")).returncode == 0
        make("new")
        assert [ask(line) for line in lines] == ["new"]
        assert ask("umask 27; sh -c 'echo x >out/new'; stat -c %a out/new") == "640"
        assert [ask("echo x >>input"), ask("echo x >d/new")] == ["no", "no"]
        job.communicate()


@each_engine
def test_tail_follows_a_rotated_log(box, engine):
    box.write("log", "old\n")
    job = box.start(confined(box, [], ["tail", "-F", "log"], engine))
    assert job.stdout.readline() == "old\n"
    save(box, "log", "new\n")
    assert job.stdout.readline() == "new\n"
    job.kill()
    job.communicate()


def test_the_monitor_opens_nothing_that_the_command_could_not(box):
    box.write("conf", "old")
    job = box.start(confined(box, ["--read", "conf"], python(READER)))
    ask = asker(job)
    assert ask("conf") == "old"
    save(box, "conf", "SECRET")
    (box.dir / "conf").chmod(0)
    assert ask("conf") == "Permission denied"
    job.communicate()
