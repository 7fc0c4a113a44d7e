"""Runs the tests under Debian's own kernel, in qemu-system. `./dev test-vm` builds, then calls it.

usage: on_other_machine.py root ARCHITECTURE
       on_other_machine.py test ARCHITECTURE BUILD [--short] [PYTEST-ARGS...]
"""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from harness.debian_archive import run
from harness.foreign_root import make_root
from harness.stage import SOURCE_ROOT, open_to_all, stage_build
from harness.virtual_machine import VirtualMachine, debian_kernel

SHORT_LIST = SOURCE_ROOT / "tests/short_pass.txt"

# With no test named, these run. The others test the build or load the machine.
SUITES = "arch confine ghost-emu monitor raceguard runtime shred specc supervisors".split()
# A foreign root lacks the programs that these run.
NEED_HOST = [
    "--ignore=tests/confine/test_real_jobs.py",
    "--ignore=tests/shred/test_real_programs.py",
    "--deselect=tests/ghost-emu/test_corpus.py::test_plain_v8_matches_qemu",
    "--deselect=tests/raceguard/test_no_false_alarms.py::test_real_work",
    "--deselect=tests/specc/test_building.py::test_an_outside_project_builds_a_spec_with_cmake",
]

# All for speed. qemu translates a library anew for each address that it is loaded at.
BOOT_OPTIONS = ["norandmaps", "mitigations=off", "cryptomgr.notests"]

# 9p is slow and read-only, so the tests run from memory. The host's /tmp holds the archive, and
# is hidden only once that is unpacked.
SCRIPT = """set -e
tar -xf "$1"/files.tar -C /run
mount -t tmpfs tmp /tmp
cd /run/source
export CHAPERONE_BUILD=/run/prefix HOME=/tmp LANG=C.UTF-8 PATH=/usr/bin:/usr/sbin
echo "$2" >/proc/sys/kernel/yama/ptrace_scope
echo "$(uname -srm), ptrace_scope $(cat /proc/sys/kernel/yama/ptrace_scope)"
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
exec /usr/bin/python3 -m pytest -p pytest_timeout -p xdist.plugin --timeout 900 {arguments} 2>&1
"""


def root_of(architecture: str) -> Path:
    if architecture == run("dpkg", "--print-architecture").decode().strip():
        return Path("/")
    root = SOURCE_ROOT / "build/roots" / architecture
    make_root(architecture, root)
    return root


def pack(build: Path, parcel: Path) -> None:
    def unwanted(directory: str, names: list[str]) -> set[str]:
        return {"__pycache__"} | ({"build", ".git"} if Path(directory) == SOURCE_ROOT else set())

    shutil.copytree(SOURCE_ROOT, parcel / "source", ignore=unwanted, symlinks=True)
    stage_build(build, parcel / "prefix")
    # This compiles the tests, which takes an emulated processor a minute.
    collect = [sys.executable, "-m", "pytest", "--collect-only"]
    run("env", "-u", "PYTHONDONTWRITEBYTECODE", *collect, cwd=parcel / "source")
    open_to_all(parcel)
    run("tar", "-cf", "files.tar", "--remove-files", "source", "prefix", cwd=parcel)


def plan(words: list[str], root: Path) -> list[tuple[int, list[str]]]:
    """Each value of Yama's ptrace_scope, with pytest's arguments for it."""
    if words[:1] == ["--short"]:
        lines = [line.partition("#")[0].strip() for line in SHORT_LIST.read_text().splitlines()]
        return [(1, [*filter(None, lines), *words[1:]])]
    words = [*words, "-o", "testpaths=" + " ".join(f"tests/{suite}" for suite in SUITES)]
    if root != Path("/"):
        words += NEED_HOST
    return [(int(scope), words) for scope in os.environ.get("PTRACE_SCOPES", "0 1").split()]


def run_tests(architecture: str, build: Path, words: list[str]) -> int:
    root, kernel = root_of(architecture), debian_kernel(architecture)
    status = 0
    with tempfile.TemporaryDirectory(prefix="chaperone-", dir=root / "tmp") as name:
        pack(build.resolve(), Path(name))
        parcel = "/" / Path(name).relative_to(root)
        for scope, arguments in plan(words, root):
            Path(name, "script").write_text(SCRIPT.format(arguments=shlex.join(arguments)))
            with VirtualMachine(
                kernel, None, root=root, megabytes=2048, boot_options=BOOT_OPTIONS
            ) as machine:
                argv = ["sh", parcel / "script", parcel, scope]
                status = machine.run(argv, echo=True).returncode or status
    return status


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["root", architecture]:
            root_of(architecture)
        case ["test", architecture, build, *words]:
            sys.exit(run_tests(architecture, Path(build), words))
        case _:
            sys.exit(__doc__)
