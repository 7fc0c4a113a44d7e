"""Joins C++ sources into one translation unit for clang-tidy.

Most of clang-tidy's time goes to the standard headers, which a batch visits only once.
"""

import re
from collections.abc import Sequence
from pathlib import Path

BATCH_SIZE = 16

# A macro makes readability-duplicate-include forget the includes that it has seen.
SEPARATOR = "#define NEXT_SOURCE\n#undef NEXT_SOURCE\n"

UNNAMED_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.M | re.S)
DECLARED_NAME = re.compile(r"^(?!TEST|template)[\w\[][^\n]*?(\w+)(?:\(| ?\{| =| : |;)", re.M)


def private_names(source: Path) -> set[str]:
    """A guess from the layout that clang-format gives. A miss costs only time."""
    blocks = UNNAMED_NAMESPACE.findall(source.read_text())
    return set(DECLARED_NAME.findall(re.sub(r"(?m)^using [\w: ]+;$", "", "".join(blocks))))


def split_into_batches(sources: Sequence[Path]) -> list[list[Path]]:
    """Keeps sources apart that use the same private name."""
    batches: list[tuple[list[Path], set[str]]] = []
    for source in sources:
        names = private_names(source)
        for members, taken in batches:
            if len(members) < BATCH_SIZE and not names & taken:
                members.append(source)
                taken.update(names)
                break
        else:
            batches.append(([source], names))
    return [members for members, _ in batches]


class JoinedText:
    """Text, not #include lines, because several checks look only at the main file."""

    def __init__(self, sources: Sequence[Path]) -> None:
        self.text = ""
        self._starts: list[tuple[int, Path]] = []
        for source in sources:
            self._starts.append((self.text.count("\n"), source))
            self.text += f"{source.read_text()}\n{SEPARATOR}"

    def relocate(self, report: str) -> str:
        """Points the findings, which all name the first source, at their own files and lines."""

        def own_place(match: re.Match[str]) -> str:
            line = int(match[1])
            start, source = max(entry for entry in self._starts if entry[0] < line)
            return f"{source}:{line - start}:"

        return re.sub(rf"{re.escape(str(self._starts[0][1]))}:(\d+):", own_place, report)
