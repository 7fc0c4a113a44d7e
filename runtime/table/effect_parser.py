"""Parses what a row of calls.tbl says that its call does, and holds that against its arguments."""

from call_model import Call, CallTable, Membership
from table_source import Row

# No default stands in for these, or a new call would pass for harmless.
_REQUIRED = {"names": "names", "memory": "memory", "others": "other processes"}

_NEED_TARGET = {f"others={word}" for word in ("inspect", "reclaim", "signal", "control", "trace")}


def read_attributes(row: Row, text: str) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for word in text.split():
        key, _, value = word.partition("=")
        if key in attributes:
            row.fail(f"'{key}=' comes twice; join its effects with a comma")
        attributes[key] = value
    return attributes


def parse_family(row: Row, table: CallTable, text: str) -> Membership:
    name = text.removesuffix("/part")
    if name not in table.families:
        row.fail(f"unknown family '{name}'; declare it with a 'family' row")
    return Membership(name, is_partial=name != text)


def parse_effects(row: Row, table: CallTable, attributes: dict[str, str]) -> frozenset[str]:
    choices: dict[str, list[str]] = {}
    for effect in table.effects:
        key, _, word = effect.partition("=")
        choices.setdefault(key, []).append(word)
    if unknown := attributes.keys() - choices.keys():
        row.fail(f"unknown attribute '{min(unknown)}'; use {', '.join(choices)} or family")
    for key, subject in _REQUIRED.items():
        if key not in attributes:
            row.fail(
                f"the row does not say what the call does to {subject}; add {key}=none, "
                f"or {key}= and some of {', '.join(choices[key])}"
            )
    effects = set()
    for key, value in attributes.items():
        for word in [] if value == "none" else value.split(","):
            if word not in choices[key]:
                row.fail(
                    f"unknown effect '{key}={word}'; use none alone, or {', '.join(choices[key])}"
                )
            effects.add(f"{key}={word}")
    return frozenset(effects)


def check_effects(call: Call) -> None:
    row, effects, args = call.row, call.effects, call.args
    if (shared := call.classes & {"system", "ipc"}) and "others=system" not in effects:
        row.fail(f"a call of the class '{min(shared)}' needs others=system")
    keys = {effect.partition("=")[0] for effect in effects}
    for arg in args:
        if arg.may_name_file and "names" not in keys:
            row.fail(f"'{arg.name}' can name a file, so names=none cannot be true")
        if arg.is_pid and "others" not in keys:
            row.fail(f"'{arg.name}' names a process, so others=none cannot be true")
        if arg.plain_mask and "names=probe" not in effects:
            row.fail(f"'{arg.name}' has plain=, which is only for a call with names=probe")
    targets = [arg.name for arg in args if arg.is_target]
    aimed = effects & _NEED_TARGET
    if aimed and len(targets) != 1:
        row.fail(f"{min(aimed)} needs [target] on the one argument that names the process")
    if targets and not aimed:
        row.fail(f"'{targets[0]}' is a target, so add one of {', '.join(sorted(_NEED_TARGET))}")
