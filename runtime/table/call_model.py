"""The parsed form of calls.tbl. Field values are the enumerators of chaperone/call_table.h."""

from dataclasses import dataclass, field

from table_source import Row

MAX_ARGS = 6


def effect_enumerator(effect: str) -> str:
    return effect.title().replace("=", "").replace("_", "")


@dataclass(frozen=True)
class StructType:
    name: str
    header: str
    cpp: str

    @property
    def is_plain(self) -> bool:
        """Whether `struct NAME;` declares it."""
        return self.cpp == f"struct {self.name}"


@dataclass
class Argument:
    name: str
    kind: str
    int_type: str = "ULong"
    meaning: str = "Number"
    constants: str | None = None
    is_id: bool = False
    is_pid: bool = False
    is_target: bool = False
    plain_mask: int = 0
    direction: str = "In"
    nullable: bool = False
    length: str = "Unknown"
    length_arg: int | None = None
    size: int = 1
    struct: StructType | None = None  # the T of a Struct, or the elements of a Buffer
    sized_by_result: bool = False
    dir_arg: int | None = None
    flags_arg: int | None = None
    follow: str = "Always"
    follow_mask: int = 0
    names_entry: bool = False
    empty_path: str = "Never"
    empty_mask: int = 0

    @property
    def is_64_bit(self) -> bool:
        return self.int_type in ("Int64", "UInt64")

    @property
    def may_name_file(self) -> bool:
        return self.kind in ("Path", "SockAddr", "Message") and self.direction != "Out"

    @property
    def handler_type(self) -> str:
        return f"Struct<{self.struct.cpp}>" if self.kind == "Struct" and self.struct else self.kind


@dataclass(frozen=True)
class Membership:
    family: str
    is_partial: bool


@dataclass(frozen=True)
class Call:
    name: str
    args: list[Argument]
    result: str
    classes: frozenset[str]
    effects: frozenset[str]  # each is KEY=WORD
    membership: Membership | None
    row: Row

    @property
    def enumerator(self) -> str:
        return "break_" if self.name == "break" else self.name


@dataclass
class CallTable:
    classes: dict[str, str] = field(default_factory=dict)
    effects: dict[str, str] = field(default_factory=dict)  # to summaries
    families: dict[str, str] = field(default_factory=dict)  # to standard events
    structs: dict[str, StructType] = field(default_factory=dict)
    calls: dict[str, Call] = field(default_factory=dict)
