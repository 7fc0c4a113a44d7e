"""The fixtures of the end-to-end tests; see docs/testing.md."""

import os
import pwd
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import processes
from harness.box import Box
from harness.stage import SOURCE_ROOT, stage_build


def _scratch_directory(parent: Path | str) -> tempfile.TemporaryDirectory:
    scratch = tempfile.TemporaryDirectory(prefix="chaperone-", dir=parent)
    os.chmod(scratch.name, 0o755)
    return scratch


@pytest.fixture(scope="session")
def stage():
    build = SOURCE_ROOT / os.environ.get("CHAPERONE_BUILD", "build/release")
    if not (build / "tests").is_dir():
        pytest.exit(f"{build} has no test programs; run ./dev test", returncode=2)
    processes.become_subreaper()
    # Not TMPDIR, which may be private to the user who runs the tests.
    with _scratch_directory("/tmp") as scratch:
        yield stage_build(build, Path(scratch).resolve() / "prefix")


@pytest.fixture(params=[pytest.param("root", marks=pytest.mark.as_root), "user"])
def box(request, stage):
    am_root = os.geteuid() == 0
    if request.param == "root" and not am_root:
        pytest.skip("the tests were not started as root")
    user = pwd.getpwnam("nobody") if request.param == "user" and am_root else None

    with _scratch_directory(stage.prefix.parent) as scratch:
        box = Box(stage, Path(scratch), user)
        yield box
        box.close_pipes()
        problems = [f"left running: {process}" for process in processes.end_leftovers()]
        problems += box.sanitizer_reports()
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)


@pytest.fixture(params=["", "32"], ids=["64", "32"])
def width(request):
    """The suffix of a guest's name."""
    return request.param
