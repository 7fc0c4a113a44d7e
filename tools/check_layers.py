"""Checks what each folder includes, against the table in docs/architecture.md.

usage: check_layers.py FILE...    (names from the top of the tree, which is the working directory)
"""

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "runtime/include/"

# What a folder may include beside itself and the public headers. The longest match applies, and a
# folder with no row is refused, so that a new one gets its rule.
MAY_INCLUDE: dict[str, tuple[str, ...]] = {
    PUBLIC: (),
    "runtime/": (),
    "arch/linux/": ("runtime/",),
    "arch/*/": ("arch/linux/", "runtime/"),
    "specc/": ("runtime/base/",),
    "supervisors/*/": (),
    "supervisors/learn/": ("supervisors/confine/",),
    "rg-supervisor/": (),
    "shred/": (),
    "ghost-emu/": ("runtime/",),
    "ghost-emu/stackghost/": (),
    "monitor/": ("arch/linux/", "ghost-emu/loader/sparc_header.h", "runtime/", "specc/"),
    "tests/supervisors/": (),
    "tests/": ("",),
    "bench/": ("",),
}

# The mechanisms that only arch/ may know.
BACKEND_HEADER = re.compile(r"(sys|linux)/(ptrace|seccomp|landlock|filter|audit|user|reg|procfs)\.h|asm/.*")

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
        if not (match := INCLUDE.match(line)):
            continue
        bracket, name = match.groups()
        target = locate(file, bracket, name)
        if target is None:
            if folder.startswith("runtime/") and BACKEND_HEADER.fullmatch(name):
                yield f"{file}:{number}: {folder} may not include <{name}>; that belongs in arch/"
        elif not target.startswith((PUBLIC, *others)):
            # A folder with a row of its own is no part of the one around it.
            owner = rule_for(target)
            if owner is None or owner[0] != folder:
                yield f"{file}:{number}: {folder} may not include {target}"


def main(files: list[str]) -> int:
    found = [breach for file in files for breach in breaches(file)]
    for breach in found:
        print(breach, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
