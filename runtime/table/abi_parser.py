"""Parses an .abi file: the numbers that one ABI gives to the table's calls, and its deviations."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from call_model import MAX_ARGS, Argument, Call, CallTable
from struct_layouts import Layout, parse_layout
from table_source import Row, TableError, read_rows

_WHOLE_REGISTER = 0xFFFFFFFF
_HEADER = re.compile(r"abi (\w+) audit=(\w+) word=([48])(?: refuse=(\w+))?( native)?")
_CALL = re.compile(
    r"(?P<number>\d+)(?:/(?P<selector>\d+)(?:&(?P<mask>\w+))?)? (?P<name>\w+)"
    r"(?: = (?P<call>\w+))?(?P<options>(?: \S+)*)"
)
_PLACE = re.compile(r"(?P<low>[rb][0-5])(?::(?P<high>[rb][0-5]))?(?:<<(?P<shift>\d+))?")


@dataclass(frozen=True)
class Slot:
    """ArgSlot of arch/linux/abi/abi_table.h."""

    word: int | None = None
    high_word: int | None = None
    shift: int = 0
    id16: bool = False
    one_word: bool = False
    constant: int = 0

    @property
    def words(self) -> list[int]:
        return [word for word in (self.word, self.high_word) if word is not None]


@dataclass(frozen=True)
class AbiCall:
    number: int
    name: str
    call: Call
    selector_mask: int
    selector: int
    block_register: int | None
    slots: list[Slot]
    layouts: list[Layout | None]

    @property
    def block_words(self) -> int:
        return max([0] + [word + 1 - MAX_ARGS for slot in self.slots for word in slot.words])


@dataclass
class Abi:
    name: str
    audit_arch: int
    word_size: int
    refused_bits: int
    is_native: bool
    calls: list[AbiCall] = field(default_factory=list)
    layouts: dict[str, Layout] = field(default_factory=dict)
    usual_layouts: dict[str, Layout | None] = field(default_factory=dict)  # by structure


def read_abi(path: Path, table: CallTable) -> Abi:
    rows = read_rows(path)
    header = _HEADER.fullmatch(rows[0].text) if rows else None
    if not header:
        raise TableError(
            f"{path}:{rows[0].line if rows else 1}: error: expected "
            "'abi NAME audit=NUMBER word=4|8 [refuse=BITS] [native]'"
        )
    audit, refused = rows[0].integer(header[2]), rows[0].integer(header[4] or "0")
    abi = Abi(header[1], audit, int(header[3]), refused, bool(header[5]))
    for row in rows[1:]:
        if row.text.startswith("layouts "):
            for inner in read_rows(path.parent / row.text.removeprefix("layouts ")):
                _add_layouts(abi, inner, table)
        else:
            _add_call(abi, row, table)
    return abi


def _add_layouts(abi: Abi, row: Row, table: CallTable) -> None:
    if row.text.startswith("same "):
        for name in row.text.split()[1:]:
            if name not in table.structs:
                row.fail(f"unknown structure '{name}'; declare it in calls.tbl")
            abi.usual_layouts[name] = None
        return
    layout = parse_layout(row, table.structs)
    if layout.name in abi.layouts:
        row.fail(f"two layouts are named '{layout.name}'")
    abi.layouts[layout.name] = layout
    if layout.name == layout.struct.name:
        abi.usual_layouts[layout.name] = layout


def _add_call(abi: Abi, row: Row, table: CallTable) -> None:
    match = _CALL.fullmatch(row.text)
    if not match:
        row.fail("expected 'NUMBER[/SELECTOR[&MASK]] NAME [= CALL] [DEVIATION]...'")
    call = table.calls.get(match["call"] or match["name"])
    if not call:
        row.fail(f"calls.tbl has no '{match['call'] or match['name']}'; add it, or write '= CALL'")
    if table.calls.get(match["name"], call) is not call:
        row.fail(f"'{match['name']}' has a row of its own in calls.tbl")

    words = match["options"].split()
    chosen = [word[1:] for word in words if word.startswith("+")]
    places = dict(word.partition("=")[::2] for word in words if not word.startswith("+"))
    id16 = places.pop("id16", None) is not None
    block = places.pop("block", None)
    if block is not None and not re.fullmatch(r"r[0-5]", block):
        row.fail("block= takes a register, r0 to r5")
    if unknown := places.keys() - {arg.name for arg in call.args}:
        row.fail(f"'{call.name}' has no argument '{min(unknown)}'")
    slots = _place_arguments(abi, row, call, places, MAX_ARGS if block else 0)
    if not block and any(word >= MAX_ARGS for slot in slots for word in slot.words):
        row.fail("a word lies in a block, so the row needs block=REGISTER")

    mask = row.integer(match["mask"]) if match["mask"] else _WHOLE_REGISTER
    entry = AbiCall(
        number=int(match["number"]),
        name=match["name"],
        call=call,
        selector_mask=mask if match["selector"] else 0,
        selector=int(match["selector"] or 0),
        block_register=int(block[1]) if block else None,
        slots=[replace(s, id16=id16 and arg.is_id) for s, arg in zip(slots, call.args)],
        layouts=_choose_layouts(abi, row, call, chosen),
    )
    _check_order(abi, row, entry)
    abi.calls.append(entry)


def _check_order(abi: Abi, row: Row, entry: AbiCall) -> None:
    if abi.calls and entry.number < abi.calls[-1].number:
        row.fail(f"{entry.number} comes after {abi.calls[-1].number}; keep the rows in order")
    for earlier in abi.calls:
        if (
            earlier.number == entry.number
            and not earlier.selector_mask & ~entry.selector_mask
            and entry.selector & earlier.selector_mask == earlier.selector
        ):
            row.fail(f"number {entry.number} already belongs to '{earlier.name}'")


def _place_arguments(
    abi: Abi, row: Row, call: Call, places: dict[str, str], first: int
) -> list[Slot]:
    """An argument with no place of its own takes the word after that of the one before it."""
    slots: list[Slot] = []
    word, limit = first, first + MAX_ARGS
    for arg in call.args:
        place = places.get(arg.name)
        is_split = arg.is_64_bit and abi.word_size == 4
        if place is None or place == "long":
            one_word = is_split and place == "long"
            slot = Slot(word, word + 1 if is_split and not one_word else None, one_word=one_word)
            if max(slot.words) >= limit:
                row.fail(f"no word is left for '{arg.name}'")
        else:
            slot = _parse_place(row, arg, place, is_split)
        if any(taken in slot.words for other in slots for taken in other.words):
            row.fail(f"'{arg.name}' shares a word with another argument")
        if slot.words:
            word = max(slot.words) + 1
            limit = MAX_ARGS if word <= MAX_ARGS else 2 * MAX_ARGS
        slots.append(slot)
    return slots


def _parse_place(row: Row, arg: Argument, place: str, is_split: bool) -> Slot:
    if place.isdigit():
        return Slot(constant=int(place))
    match = _PLACE.fullmatch(place)
    if not match:
        row.fail(f"'{place}' is not a place such as r2, b0, r1:r2, r5<<12, long or a constant")
    if is_split != bool(match["high"]):
        row.fail(f"'{arg.name}' takes {'two words, LOW:HIGH' if is_split else 'one word'}")
    high = _word(match["high"]) if match["high"] else None
    return Slot(_word(match["low"]), high, int(match["shift"] or 0))


def _word(name: str) -> int:
    return int(name[1]) + (MAX_ARGS if name[0] == "b" else 0)


def _choose_layouts(abi: Abi, row: Row, call: Call, chosen: list[str]) -> list[Layout | None]:
    used = {arg.struct.name for arg in call.args if arg.struct}
    layouts = dict.fromkeys(used) if abi.is_native or "same" in chosen else dict(abi.usual_layouts)
    for name in chosen:
        if name == "same":
            continue
        if name not in abi.layouts:
            row.fail(f"unknown layout '{name}'")
        if abi.layouts[name].struct.name not in used:
            row.fail(f"'{call.name}' has no argument that the layout '{name}' fits")
        layouts[abi.layouts[name].struct.name] = abi.layouts[name]
    if missing := used - layouts.keys():
        row.fail(f"{abi.name} has no layout for '{min(missing)}'; add one, or list it under 'same'")
    return [layouts[arg.struct.name] if arg.struct else None for arg in call.args]
