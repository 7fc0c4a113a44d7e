"""Joins C++ sources into one translation unit for clang-tidy."""

import re
from collections.abc import Sequence
from pathlib import Path

# A macro makes readability-duplicate-include forget the includes that it has seen.
SEPARATOR = "#define NEXT_SOURCE\n#undef NEXT_SOURCE\n"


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
