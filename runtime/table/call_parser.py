"""Parses calls.tbl."""

import re
from pathlib import Path

from argument_parser import ArgumentParser
from call_model import Call, CallTable, StructType
from constant_sets import Constants
from effect_parser import check_effects, parse_effects, parse_family, read_attributes
from table_source import Row, read_rows

_MAX_CLASSES = 32
_MAX_EFFECTS = 64
_RESULTS = {"fd": "Descriptor", "address": "Address", "never": "Never"}
_CALL = re.compile(
    r"(?P<name>\w+)\((?P<args>.*)\)(?: -> (?P<result>\w+))?(?P<classes>(?: @\w+)*)"
    r"(?P<attributes>(?: \w+=\S+)*)"
)


def read_calls(path: Path, constants: Constants) -> CallTable:
    table = CallTable()
    for row in read_rows(path):
        if match := re.fullmatch(r"class (\w+) ([^\"\\]+)", row.text):
            table.classes[match[1]] = match[2]
            if len(table.classes) > _MAX_CLASSES:
                row.fail(f"CallInfo::classes has room for {_MAX_CLASSES} classes")
        elif match := re.fullmatch(r"effect (\w+=\w+) (.+)", row.text):
            table.effects[match[1]] = match[2]
            if len(table.effects) > _MAX_EFFECTS:
                row.fail(f"Effect has room for {_MAX_EFFECTS} effects")
        elif match := re.fullmatch(r"family (\w+)(?: (\w+))?", row.text):
            table.families[match[1]] = match[2] or ""
        elif match := re.fullmatch(r"struct (\w+) (<\S+>)(?: (.+))?", row.text):
            name = match[1]
            table.structs[name] = StructType(name, match[2], match[3] or f"struct {name}")
        else:
            call = _parse_call(row, table, constants)
            check_effects(call)
            table.calls[call.name] = call
    return table


def _parse_call(row: Row, table: CallTable, constants: Constants) -> Call:
    match = _CALL.fullmatch(row.text)
    if not match:
        row.fail(
            "expected 'NAME(ARGUMENTS) [-> RESULT] [@CLASS]... names=... memory=... others=...', "
            "or a 'class', 'effect', 'family' or 'struct'"
        )
    name = match["name"]
    if name in table.calls:
        row.fail(f"'{name}' already has a row, on line {table.calls[name].row.line}")
    if match["result"] and match["result"] not in _RESULTS:
        row.fail(f"unknown result '{match['result']}'; use {', '.join(_RESULTS)} or leave it out")
    result = _RESULTS.get(match["result"], "Number")
    args = ArgumentParser(row, table.structs, constants).parse(match["args"].strip())

    classes = set(re.findall(r"\w+", match["classes"]))
    if any(arg.kind == "Path" for arg in args):
        classes.add("file")
    if result == "Descriptor" or any(arg.meaning.endswith("Descriptor") for arg in args):
        classes.add("desc")
    if unknown := classes - table.classes.keys():
        row.fail(f"unknown class '{min(unknown)}'; the classes are {', '.join(table.classes)}")

    attributes = read_attributes(row, match["attributes"])
    family = attributes.pop("family", None)
    membership = parse_family(row, table, family) if family else None
    effects = parse_effects(row, table, attributes)
    return Call(name, args, result, frozenset(classes), effects, membership, row)
