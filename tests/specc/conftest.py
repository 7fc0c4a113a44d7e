"""Fixtures for the tests of specs."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.stage import open_to_all


@pytest.fixture(scope="session")
def quick_headers(stage):
    """GCC finds a precompiled header by itself, which saves most of each spec's time."""
    header = stage.prefix / "include/chaperone/spec_supervisor.h"
    flags = ["-std=c++20", "-fPIC", "-fvisibility=hidden", "-w", "-isystem", header.parents[1]]
    subprocess.run(["g++", *flags, "-x", "c++-header", header], check=True)
    open_to_all(header.parent)


@pytest.fixture(scope="session")
def compiled(stage, quick_headers):
    """Makes the options that load a spec, given as a file or as text. Each is built once."""

    @functools.cache
    def build(spec):
        directory = Path(tempfile.mkdtemp(dir=stage.prefix))
        if isinstance(spec, str):
            (directory / "test.sup").write_bytes(os.fsencode(spec))
            spec = directory / "test.sup"
        specc = [stage.prefix / "bin/specc", spec, "-o", directory / "spec.so"]
        outcome = subprocess.run(specc, capture_output=True, text=True, check=False)
        assert outcome.returncode == 0, outcome.stderr
        open_to_all(directory)
        return directory / "spec.so"

    def options(spec, **settings):
        words = ["--log", "log", "-s", build(spec)]
        for key, value in settings.items():
            words += ["-p", f"{key}={value}"]
        return words

    return options


@pytest.fixture(scope="session")
def rules(compiled):
    """The same for the members of a supervisor that imports linux, with the first on line 1."""
    return lambda members, **settings: compiled(f"import linux; supervisor S {{ {members}\n}}\n", **settings)


@pytest.fixture
def notes(box):
    """Takes the messages that specs have logged so far."""

    def take():
        messages = [event["message"] for event in box.events() if event["action"] == "note"]
        (box.dir / "log").unlink()
        return messages

    return take
