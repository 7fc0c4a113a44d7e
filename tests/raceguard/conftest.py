"""Fixtures for the tests of RaceGuard."""

import os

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
