"""Reads a table file into rows that remember where they came from."""

from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn


class TableError(Exception):
    """A bad table. The text is a complete `file:line: error: ...` message."""


@dataclass(frozen=True)
class Row:
    """One line of a table, joined with the indented lines after it."""

    path: Path
    line: int
    text: str

    def fail(self, message: str) -> NoReturn:
        raise TableError(f"{self.path}:{self.line}: error: {message}")

    def integer(self, text: str) -> int:
        try:
            return int(text, 0)
        except ValueError:
            self.fail(f"'{text}' is not a number; write 12, 0xc or 0o14")


def read_rows(path: Path) -> list[Row]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise TableError(f"{path}: error: cannot read it: {error}") from error
    rows: list[Row] = []
    for number, line in enumerate(lines, start=1):
        text = " ".join(line.partition("#")[0].split())
        if not text:
            continue
        row = Row(path, number, text)
        if not line[0].isspace():
            rows.append(row)
        elif rows:
            rows[-1] = Row(path, rows[-1].line, f"{rows[-1].text} {text}")
        else:
            row.fail("an indented line continues a row, but none comes before it")
    return rows
