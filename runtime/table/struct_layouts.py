"""Parses the `layout` rows of an ABI: where it keeps the fields of a structure."""

import re
from dataclasses import dataclass

from call_model import StructType
from table_source import Row

_FIELD = re.compile(r"(?P<member>[\w.\[\]]+):(?P<type>[su](?:8|16|32|64)|c\d+)@(?P<offset>\d+)")


@dataclass(frozen=True)
class Field:
    member: str  # in the native type; "value" for all of a scalar
    offset: int
    size: int
    is_signed: bool = False
    text_offset: int | None = None  # of this piece within a character array


@dataclass(frozen=True)
class Layout:
    name: str
    struct: StructType
    size: int
    fields: list[Field]


def parse_layout(row: Row, structs: dict[str, StructType]) -> Layout:
    head = re.fullmatch(r"layout (\w+) of (\w+) size (\d+) (.+)", row.text)
    if not head:
        row.fail("expected 'layout NAME of STRUCT size BYTES', then its fields")
    if head[2] not in structs:
        row.fail(f"unknown structure '{head[2]}'; declare it in calls.tbl")
    fields = [field for word in head[4].split() for field in _parse_field(row, word)]
    size, end = int(head[3]), 0
    for field in fields:
        if field.offset < end:
            row.fail(f"'{field.member}' starts before the end of the field before it")
        end = field.offset + field.size
        if end > size:
            row.fail(f"'{field.member}' ends beyond the structure's {size} bytes")
    return Layout(head[1], structs[head[2]], size, fields)


def _parse_field(row: Row, word: str) -> list[Field]:
    match = _FIELD.fullmatch(word)
    if not match:
        row.fail(f"'{word}' is not MEMBER:TYPE@OFFSET with a type such as s32, u64 or c65")
    member, offset, width = match["member"], int(match["offset"]), int(match["type"][1:])
    if match["type"][0] != "c":
        return [Field(member, offset, width // 8, match["type"][0] == "s")]
    # FieldLayout knows only integers, so text travels as words and then single bytes.
    words = width - width % 8
    pieces = [(at, 8) for at in range(0, words, 8)] + [(at, 1) for at in range(words, width)]
    return [Field(member, offset + at, size, text_offset=at) for at, size in pieces]
