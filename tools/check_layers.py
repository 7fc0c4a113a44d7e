"""Checks what each folder includes, against the table in docs/architecture.md.

usage: check_layers.py FILE...    (names from the top of the tree, which is the working directory)
"""

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "runtime/include/"
ANYTHING = "*"

# The folders of the two large parts, lowest first; "" is the part's own top. Each may include those
# before it, so there is no cycle.
RUNTIME_ORDER = (
    "base/",
    "syntax/",
    "unwind/",
    "backend/",
    "call/",
    "decode/",
    "log/",
    "loading/",
    "",
    "spec/",
)
BACKEND_ORDER = (
    "abi/",
    "host/",
    "seccomp/",
    "path/",
    "task/",
    "names/",
    "restart/",
    "memory/",
    "recording/",
    "guards/",
    "",
    "launch/",
    "report/",
)
RUNTIME = tuple(f"runtime/{folder}" for folder in RUNTIME_ORDER)
BACKEND = tuple(f"arch/linux/{folder}" for folder in BACKEND_ORDER)

# What a folder may include beside itself and the public headers. The longest match applies, and a
# folder with no row is refused, so that a new one gets its rule.
MAY_INCLUDE: dict[str, tuple[str, ...]] = {
    PUBLIC: (),
    **{folder: RUNTIME[:index] for index, folder in enumerate(RUNTIME)},
    **{folder: RUNTIME + BACKEND[:index] for index, folder in enumerate(BACKEND)},
    "arch/*/": ("arch/linux/abi/", *RUNTIME),
    "specc/": ("runtime/base/",),
    "report/": ("runtime/base/",),
    "supervisors/*/": (),
    "supervisors/learn/": ("supervisors/confine/",),
    "supervisors/journal/tool/": ("supervisors/journal/", "runtime/base/"),
    "supervisors/anomaly/tool/": ("supervisors/anomaly/", "runtime/base/"),
    "rg-supervisor/": (),
    "shred/": (),
    "clear-frames/": (),
    "lifetime/": ("runtime/base/",),
    "lifetime/tool/": (),
    "ghost-emu/": RUNTIME,
    "ghost-emu/stackghost/": (),
    "monitor/": (*RUNTIME, *BACKEND, "ghost-emu/loader/sparc_header.h", "specc/"),
    "tests/supervisors/": (),
    "tests/": (ANYTHING,),
    "bench/": (ANYTHING,),
}

# The mechanisms that only arch/ may know.
BACKEND_HEADER = re.compile(r"(sys|linux)/(ptrace|seccomp|landlock|filter|audit|user|reg|procfs)\.h|asm/.*")

# Above these folders, only the class Kernel leads to a tracee.
PTRACE_CALL = re.compile(r"::(ptrace|waitid)\(")
MAY_PTRACE = re.compile(r"arch/linux/(abi|host)/|arch/(?!linux/)|tests/|bench/")

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')


def rule_for(file: str) -> tuple[str, tuple[str, ...]] | None:
    """The folder that a file belongs to, and what else that folder may include."""
    parts = file.split("/")[:-1]
    for depth in range(len(parts), 0, -1):
        folder = "/".join(parts[:depth]) + "/"
        for row in (folder, "/".join([*parts[: depth - 1], "*/"])):
            if row in MAY_INCLUDE:
                return folder, MAY_INCLUDE[row]
    return None


def locate(file: str, bracket: str, name: str) -> str | None:
    """The file of this tree that an #include names; None for a system or generated header."""
    beside = [posixpath.dirname(file)] if bracket == '"' else []
    for directory in [*beside, "", PUBLIC]:
        path = posixpath.normpath(posixpath.join(directory, name))
        if Path(path).is_file():
            return path
    return None


def breaches(file: str) -> Iterator[str]:
    rule = rule_for(file)
    if rule is None:
        yield f"{file}:1: its folder has no row in tools/check_layers.py"
        return
    folder, others = rule
    for number, line in enumerate(Path(file).read_text(encoding="utf-8").splitlines(), 1):
        if PTRACE_CALL.search(line) and not MAY_PTRACE.match(folder):
            yield f"{file}:{number}: {folder} may not trace or wait by itself; ask the Kernel"
        if not (match := INCLUDE.match(line)):
            continue
        bracket, name = match.groups()
        target = locate(file, bracket, name)
        if target is None:
            if folder.startswith("runtime/") and BACKEND_HEADER.fullmatch(name):
                yield f"{file}:{number}: {folder} may not include <{name}>; that belongs in arch/"
        elif ANYTHING not in others and target not in others:
            # A folder with a row of its own is no part of the one around it.
            owner = rule_for(target)
            if owner is None or owner[0] not in (folder, PUBLIC, *others):
                yield f"{file}:{number}: {folder} may not include {target}"


def main(files: list[str]) -> int:
    found = [breach for file in files for breach in breaches(file)]
    for breach in found:
        print(breach, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
