"""Parses the .forms files, which say how the log shows arguments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from abi_parser import Abi
from call_model import MAX_ARGS, Call, CallTable
from constant_sets import ALL_BITS, Constants
from table_source import Row, read_rows

RESULT = MAX_ARGS  # kResultIndex


@dataclass(frozen=True)
class Form:
    """Field values are those of runtime/decode/form.h."""

    shape: str
    width: int = 0
    constants: str | None = None
    element: "Form | None" = None
    count: int | None = None  # None where the rule or the data's length tells
    members: tuple["Member", ...] = ()


@dataclass(frozen=True)
class Member:
    name: str
    form: Form
    is_required: bool


@dataclass(frozen=True)
class Choice:
    """Holds if the argument equals any of the values, each under its mask."""

    arg: int
    values: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Rule:
    call: Call
    spelling: tuple[int, int] | None  # the word size and number that it is limited to
    arg: int
    choices: tuple[Choice, ...]
    given: Form | None
    returned: Form | None
    count_arg: int | None


@dataclass
class Forms:
    structs: dict[str, Form] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    controls: list[tuple[int, int, str, Form]] = field(default_factory=list)


_PLAIN = {
    **{f"i{8 * width}": Form("Signed", width) for width in (1, 2, 4, 8)},
    **{f"u{8 * width}": Form("Unsigned", width) for width in (1, 2, 4, 8)},
    "long": Form("Signed"),
    "ulong": Form("Unsigned"),
    "address": Form("Address"),
    "bits32": Form("Bits", 4),
    "fd": Form("Descriptor", 4),
    "signal": Form("Signal", 4),
    "sigset": Form("SignalSet", 8),
    "sigset32": Form("SignalSet", 4),
    "wait_status": Form("WaitStatus", 4),
    "device": Form("Device", 4),
    "epoll_event": Form("EpollEvent"),
    "string": Form("String"),
    "unused": Form("Unused"),
}
# These take their own length in brackets; of any other, brackets make an array.
_RUNS = {
    "text": "Text",
    "fdset": "DescriptorSet",
    "cpuset": "ProcessorSet",
    "dirents": "Entries",
    "dirents64": "Entries64",
}
_FORM = re.compile(r"(?P<star>\*?)(?P<name>\w+)(?:/(?P<set>\w+))?(?:\[(?P<count>\w+)\])?")
_SHOW = re.compile(
    r"show (?P<calls>\S+) (?P<args>\S+)(?: if(?P<tests>(?: \w+=[\w|]+)+))?"
    r"(?: as (?P<either>\S+)|(?: = (?P<given>\S+))?(?: -> (?P<returned>\S+))?)"
)


class _Parser:
    def __init__(self, table: CallTable, constants: Constants, abis: list[Abi]) -> None:
        self._table = table
        self._constants = constants
        self._abis = abis
        self.forms = Forms()

    def add(self, row: Row) -> None:
        text = row.text.replace("| ", "|")
        if match := re.fullmatch(r"struct (\w+) (.+)", text):
            members = tuple(self._member(row, word) for word in match[2].split())
            self.forms.structs[match[1]] = Form("Struct", members=members)
        elif match := re.fullmatch(r"control (\w+) (\w+) (\S+)", text):
            level, kind = self._value(row, match[1]), self._value(row, match[2])
            self.forms.controls.append((level, kind, match[2], self._form(row, match[3])[0]))
        elif (match := _SHOW.fullmatch(text)) and any(match.group("either", "given", "returned")):
            for name in match["calls"].split(","):
                for arg in match["args"].split(","):
                    self.forms.rules.append(self._rule(row, match, name, arg))
        else:
            row.fail("expected 'struct', 'control' or 'show CALLS ARGS [if TESTS] = FORM -> FORM'")

    def _value(self, row: Row, name: str) -> int:
        if name not in self._constants.values:
            row.fail(f"unknown constant '{name}'; add it to constants.tbl")
        return self._constants.values[name]

    def _member(self, row: Row, word: str) -> Member:
        match = re.fullmatch(r"(\w+)(!?):(\S+)", word)
        if not match:
            row.fail(f"'{word}' is not NAME:FORM")
        form, count = self._form(row, match[3])
        if count:
            row.fail(f"the length of '{match[1]}' must be a number")
        return Member("" if match[1] == "_" else match[1], form, bool(match[2]))

    def _form(self, row: Row, word: str) -> tuple[Form, str | None]:
        """Also returns the length, where that is a name."""
        match = _FORM.fullmatch(word)
        if not match:
            row.fail(f"'{word}' is not [*]NAME[/SET][[LENGTH]]")
        name, count = match["name"], match["count"]
        number = int(count) if count and count.isdigit() else None
        if name in _RUNS and count:
            form = Form(_RUNS[name], count=number)
        elif plain := _PLAIN.get(name) or self.forms.structs.get(name):
            if match["set"] and match["set"] not in self._constants.sets:
                row.fail(f"unknown constant set '{match['set']}'; add it to constants.tbl")
            form = replace(plain, constants=match["set"])
            form = Form("Array", element=form, count=number) if count else form
        else:
            row.fail(f"unknown form '{name}', or one that needs a length")
        return Form("Pointer", element=form) if match["star"] else form, (
            count if number is None else None
        )

    def _call(self, row: Row, name: str) -> tuple[Call, tuple[int, int] | None]:
        abi_name, _, name = name.rpartition(":")
        if not abi_name and name in self._table.calls:
            return self._table.calls[name], None
        for abi in self._abis:
            for spelled in abi.calls:
                if (abi.name, spelled.name) == (abi_name, name):
                    return spelled.call, (abi.word_size, spelled.number)
        row.fail(f"unknown call '{name}'")

    @staticmethod
    def _index(row: Row, call: Call, name: str) -> int:
        names = [arg.name for arg in call.args]
        if name != "result" and name not in names:
            row.fail(f"{call.name} has no argument '{name}'")
        return RESULT if name == "result" else names.index(name)

    def _choice(self, row: Row, call: Call, test: str) -> Choice:
        name, _, values = test.partition("=")
        index = self._index(row, call, name)
        masks = {c.name: c.mask for c in self._constants.sets.get(call.args[index].constants or "", [])}
        pairs = ((self._value(row, v), masks.get(v, ALL_BITS)) for v in values.split("|"))
        return Choice(index, tuple(pairs))

    def _rule(self, row: Row, match: re.Match[str], name: str, arg: str) -> Rule:
        call, spelling = self._call(row, name)
        index = self._index(row, call, arg)
        words = [match["given"], match["returned"]]
        if match["either"]:
            words[call.args[index].direction == "Out"] = match["either"]
        given, returned = (self._form(row, word) if word else (None, None) for word in words)
        count = given[1] or returned[1]
        return Rule(
            call,
            spelling,
            index,
            tuple(self._choice(row, call, test) for test in (match["tests"] or "").split()),
            given[0],
            returned[0],
            self._index(row, call, count) if count and count != "all" else None,
        )


def read_forms(
    paths: Iterable[Path], table: CallTable, constants: Constants, abis: list[Abi]
) -> Forms:
    """The rules of a later file come before those of an earlier one."""
    parser = _Parser(table, constants, abis)
    for path in paths:
        earlier, parser.forms.rules = parser.forms.rules, []
        for row in read_rows(path):
            parser.add(row)
        parser.forms.rules += earlier
    return parser.forms
