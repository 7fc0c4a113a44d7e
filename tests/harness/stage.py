"""A copy of the build that every user can run, since the checkout may be private."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCE_ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Stage:
    prefix: Path
    sanitized: bool

    @property
    def chaperone(self) -> Path:
        return self.prefix / "bin/chaperone"

    @property
    def tests(self) -> Path:
        return self.prefix / "tests"


def open_to_all(directory: Path) -> None:
    subprocess.run(["chmod", "-R", "a+rX", directory], check=True)


def stage_build(build: Path, prefix: Path) -> Stage:
    """`build` may also be a stage made earlier, as it is in a virtual machine."""
    if not (build / "CMakeCache.txt").exists():
        shutil.copytree(build, prefix, symlinks=True)
        return Stage(prefix, sanitized=False)
    subprocess.run(
        ["cmake", "--install", build, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL
    )
    shutil.copytree(
        build / "tests", prefix / "tests", ignore=shutil.ignore_patterns("CMakeFiles", "*.cmake")
    )
    open_to_all(prefix)
    return Stage(prefix, "CHAPERONE_SANITIZE:BOOL=ON" in (build / "CMakeCache.txt").read_text())
