"""Parses the argument list of one row of calls.tbl."""

import re
from dataclasses import replace

from call_model import MAX_ARGS, Argument, StructType
from constant_sets import Constants
from table_source import Row

_TYPES = {
    "int": Argument("", "Integer", "Int"),
    "uint": Argument("", "Integer", "UInt"),
    "long": Argument("", "Integer", "Long"),
    "ulong": Argument("", "Integer", "ULong"),
    "int64": Argument("", "Integer", "Int64"),
    "uint64": Argument("", "Integer", "UInt64"),
    "size": Argument("", "Integer", "ULong"),
    "pid": Argument("", "Integer", "Int", is_pid=True),
    "id": Argument("", "Integer", "UInt", is_id=True),
    "fd": Argument("", "Integer", "Int", "Descriptor"),
    "dirfd": Argument("", "Integer", "Int", "DirDescriptor"),
    "address": Argument("", "Integer", "ULong", "Address"),
    "mode": Argument("", "Integer", "UShort", "Mode"),
    "signal": Argument("", "Integer", "Int", "Constant", "signal"),
    "clock": Argument("", "Integer", "Int", "Constant", "clock"),
    "string": Argument("", "CharPtr"),
    "strings": Argument("", "StringArray"),
    "path": Argument("", "Path"),
    "bytes": Argument("", "Buffer"),
    "sockaddr": Argument("", "SockAddr"),
    "iovec": Argument("", "IoVector"),
    "message": Argument("", "Message", length="Fixed"),
}

# A trailing `=` marks an option that takes a value.
_OPTIONS = {
    "Integer": "target plain=",
    "CharPtr": "null",
    "StringArray": "null",
    "Path": "null at entry nofollow nofollow= follow= open openhow empty empty= flags=",
    "Buffer": "null len= size= each= result",
    "SockAddr": "null len= entry",
    "IoVector": "len= result",
    "Message": "len= result",
    "Struct": "null len=",
}

_ARGUMENT = re.compile(
    r"(?P<name>[a-z]\w*)"
    r"(?:: (?:(?P<direction>out|inout) )?(?P<type>\*?\w+)(?:/(?P<set>\w+))?)?"
    r"(?:\[(?P<options>[^\]]*)\])?"
)


class ArgumentParser:
    def __init__(self, row: Row, structs: dict[str, StructType], constants: Constants) -> None:
        self._row = row
        self._structs = structs
        self._constants = constants
        self._args: list[Argument] = []

    def parse(self, text: str) -> list[Argument]:
        matches = [self._match(part.strip()) for part in text.split(",")] if text else []
        if len(matches) > MAX_ARGS:
            self._row.fail(f"a call has at most {MAX_ARGS} arguments")
        for match in matches:
            self._args.append(self._typed(match))
        # Options come second because they may name a later argument.
        for index, match in enumerate(matches):
            arg = self._args[index]
            options = self._options(arg, match["options"] or "")
            arg.nullable = "null" in options
            arg.is_target = "target" in options
            for flag in options["plain"].split("|") if "plain" in options else []:
                arg.plain_mask |= self._constant(arg, flag)
            self._apply_length(arg, options)
            self._apply_lookup(index, options)
        return self._args

    def _match(self, text: str) -> re.Match[str]:
        match = _ARGUMENT.fullmatch(text)
        if not match:
            self._row.fail(f"'{text}' is not 'NAME: [out|inout] TYPE[OPTIONS]'")
        return match

    def _typed(self, match: re.Match[str]) -> Argument:
        name, type_name = match["name"], match["type"] or match["name"]
        if name == "result":
            self._row.fail("'result' is the exit handler's own parameter; choose another name")
        if any(arg.name == name for arg in self._args):
            self._row.fail(f"two arguments are named '{name}'")
        if type_name.startswith("*"):
            arg = Argument(name, "Struct", length="Fixed", struct=self._struct(type_name[1:]))
        elif type_name in _TYPES:
            arg = replace(_TYPES[type_name], name=name)
        else:
            self._row.fail(f"unknown type '{type_name}'; use *STRUCT or one of {', '.join(_TYPES)}")
        if match["set"]:
            if arg.kind != "Integer":
                self._row.fail(f"'{name}' is not an integer, so it has no constants")
            arg.meaning, arg.constants = "Constant", match["set"]
        if arg.constants and arg.constants not in self._constants.sets:
            self._row.fail(f"unknown constant set '{arg.constants}'; add it to constants.tbl")
        if match["direction"]:
            if arg.kind in ("Integer", "CharPtr", "Path", "StringArray"):
                self._row.fail(f"'{name}' cannot be an output")
            arg.direction = "Out" if match["direction"] == "out" else "InOut"
        return arg

    def _struct(self, name: str) -> StructType:
        if name not in self._structs:
            self._row.fail(f"unknown structure '{name}'; declare it with a 'struct' row")
        return self._structs[name]

    def _options(self, arg: Argument, text: str) -> dict[str, str]:
        valid = _OPTIONS[arg.kind].split()
        options = {}
        for word in text.split():
            key, equals, value = word.partition("=")
            if key + equals not in valid or (equals and not value):
                self._row.fail(
                    f"'{word}' does not apply to '{arg.name}'; it takes {' '.join(valid) or 'none'}"
                )
            options[key] = value
        return options

    def _index(self, name: str) -> int:
        for index, arg in enumerate(self._args):
            if arg.name == name:
                return index
        self._row.fail(f"no argument is named '{name}'")

    def _apply_length(self, arg: Argument, options: dict[str, str]) -> None:
        if "len" in options:
            arg.length_arg = self._index(options["len"])
            source = self._args[arg.length_arg]
            if source.kind == "Integer":
                arg.length = "Argument"
            elif source.struct and source.struct.name in ("socklen_t", "uint32_t"):
                arg.length = "Pointer"
            else:
                self._row.fail(f"'{source.name}' is no length: use an integer or *socklen_t")
        elif arg.kind in ("SockAddr", "IoVector") or "each" in options:
            self._row.fail(f"'{arg.name}' needs len=ARGUMENT")
        if "size" in options:
            if "len" in options:
                self._row.fail(f"'{arg.name}' has both size= and len=; did you mean each=?")
            arg.length, arg.size = "Fixed", self._row.integer(options["size"])
        if each := options.get("each"):
            if each[0].isdigit():
                arg.size = self._row.integer(each)
            else:
                arg.struct = self._struct(each)
        arg.sized_by_result = "result" in options
        if arg.sized_by_result and arg.direction == "In":
            self._row.fail(f"the result can only count an output, and '{arg.name}' is an input")

    def _apply_lookup(self, index: int, options: dict[str, str]) -> None:
        arg = self._args[index]
        if arg.kind == "Path" and index and self._args[index - 1].meaning == "DirDescriptor":
            arg.dir_arg = index - 1
        rules = options.keys() & {"at", "entry", "nofollow", "follow", "open", "openhow"}
        if len(rules) > 1:
            self._row.fail(f"'{arg.name}' has two rules for links: {' and '.join(sorted(rules))}")
        if "at" in options:
            options = options | {"nofollow": "AT_SYMLINK_NOFOLLOW", "empty": "AT_EMPTY_PATH"}
        flags = options.get("flags", "flags")
        if flag := options.get("nofollow") or options.get("follow"):
            arg.follow = "IfFlag" if "follow" in options else "UnlessFlag"
            arg.follow_mask = self._flag(arg, flags, flag)
        elif rules & {"open", "openhow"}:
            arg.follow = "OpenFlags" if "open" in options else "OpenHow"
            arg.flags_arg = self._index(flags)
        elif rules:
            arg.follow, arg.names_entry = "Never", "entry" in options
        if flag := options.get("empty"):
            arg.empty_path, arg.empty_mask = "IfFlag", self._flag(arg, flags, flag)
        elif "empty" in options:
            arg.empty_path = "Always"

    def _flag(self, arg: Argument, flags: str, flag: str) -> int:
        """Ties `arg` to the argument named `flags`, whose set must hold `flag`."""
        arg.flags_arg = self._index(flags)
        return self._constant(self._args[arg.flags_arg], flag)

    def _constant(self, arg: Argument, name: str) -> int:
        members = self._constants.sets.get(arg.constants or "", [])
        if all(member.name != name for member in members):
            self._row.fail(f"{name} is not among the constants of '{arg.name}'")
        return self._constants.values[name]
