"""Fixtures for the tests of RaceGuard."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def shared(box):
    """A directory that anyone can write. It is not sticky, or the kernel might refuse by itself."""
    directory = box.write("shared/keep", "").parent
    directory.chmod(0o777)
    box.dir.chmod(0o755)
    return directory


@pytest.fixture
def guard():
    def options(**settings):
        words = ["--log", "log", "-s", "raceguard"]
        for key, value in settings.items():
            words += ["-p", f"{key}={value}"]
        return words

    return options


@pytest.fixture
def stranger():
    """The id of another user."""
    if os.geteuid() != 0:
        pytest.skip("only root can make another user's file")
    return 4242


@pytest.fixture
def unprotected():
    """Skips the test where the kernel's own protection, such as "regular", would step in."""

    def require(kind):
        if Path(f"/proc/sys/fs/protected_{kind}").read_text() != "0\n":
            pytest.skip(f"with fs.protected_{kind}, nothing is harmed natively")

    return require


@pytest.fixture
def link_of(box, stranger):
    """Makes a symbolic link as the other user would."""

    def make(name, target):
        (box.dir / name).symlink_to(target)
        os.lchown(box.dir / name, stranger, stranger)

    return make


@pytest.fixture
def interleave(box):
    """Runs a program that prints a name and waits for a line; `act` gets the name meanwhile."""

    def run(options, argv, act):
        process = box.start(argv if options is None else box.command(options, argv))
        name = process.stdout.readline().removesuffix("\n")
        assert name, process.stderr.read()
        act(box.dir / name)
        stdout, _ = process.communicate("\n")
        return process.returncode, stdout

    return run
