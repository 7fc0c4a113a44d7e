"""Parses constants.tbl and an instruction set's additions to it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from table_source import Row, read_rows

ALL_BITS = (1 << 64) - 1


@dataclass(frozen=True)
class Constant:
    name: str
    value: int
    mask: int

    @property
    def is_flag(self) -> bool:
        return self.mask == self.value and self.value != 0


@dataclass
class Constants:
    sets: dict[str, list[Constant]] = field(default_factory=dict)
    values: dict[str, int] = field(default_factory=dict)


def read_constants(paths: Iterable[Path]) -> Constants:
    constants = Constants()
    for path in paths:
        for row in read_rows(path):
            _add_row(constants, row)
    for name, members in constants.sets.items():
        constants.sets[name] = _in_naming_order(members)
    return constants


def _add_row(constants: Constants, row: Row) -> None:
    head = re.fullmatch(r"(enum|flags) ([a-z]\w*) (.+)", row.text)
    if not head:
        row.fail("expected 'enum SET' or 'flags SET', then its members")
    members = constants.sets.setdefault(head[2], [])
    for word in head[3].split():
        for member in _parse_member(constants, row, word, head[1] == "flags"):
            if any(member.name == other.name for other in members):
                row.fail(f"{member.name} is in the set '{head[2]}' twice")
            members.append(member)


def _parse_member(constants: Constants, row: Row, word: str, is_flag: bool) -> list[Constant]:
    parts = re.fullmatch(r"(@?\w+)(?:=([-\w]+))?(?:/(\w+))?", word)
    if not parts:
        row.fail(f"'{word}' is not NAME=VALUE, NAME=VALUE/MASK, NAME or @SET")
    name = parts[1]
    mask = row.integer(parts[3]) if parts[3] else None
    if name.startswith("@"):
        if name[1:] not in constants.sets:
            row.fail(f"no set '{name[1:]}' is defined before this row")
        return [Constant(c.name, c.value, mask or c.mask) for c in constants.sets[name[1:]]]
    if parts[2]:
        if name in constants.values:
            row.fail(f"{name} already has a value; leave out '={parts[2]}' to share it")
        constants.values[name] = row.integer(parts[2])
    elif name not in constants.values:
        row.fail(f"{name} has no value; write {name}=VALUE")
    value = constants.values[name]
    if mask is not None and value & ~mask:
        row.fail(f"{name} has bits outside its mask")
    return [Constant(name, value, mask or (value if is_flag and value else ALL_BITS))]


def _in_naming_order(members: list[Constant]) -> list[Constant]:
    """The first member to claim a bit names it, so O_SYNC must precede its part O_DSYNC."""
    leading = list(takewhile(lambda c: not c.is_flag, members))
    rest = members[len(leading) :]
    flags = sorted(
        (c for c in rest if c.is_flag), key=lambda c: (c.value & -c.value, -c.value.bit_count())
    )
    return leading + flags + [c for c in rest if not c.is_flag]
