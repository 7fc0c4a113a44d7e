"""Writes the C++ sources that hold the tables. All of their data is constant-initialised."""

from abi_parser import Abi, AbiCall, Slot
from call_model import Argument, Call, CallTable, effect_enumerator
from constant_sets import Constants
from emit_headers import BANNER
from struct_layouts import Field, Layout


def designated(fields: dict[str, object]) -> str:
    """Leaves out the fields that are None or False, which keep their defaults."""
    given = [
        f".{name} = {'true' if value is True else value}"
        for name, value in fields.items()
        if value is not None and value is not False
    ]
    return "{" + ", ".join(given) + "}"


def array(type_name: str, name: str, items: list[str]) -> str:
    body = "".join(f"    {item},\n" for item in items)
    return f"constexpr {type_name} {name}[] = {{\n{body}}};\n"


def source(includes: list[str], private: list[str], public: str) -> str:
    return (
        BANNER
        + "".join(f"#include {header}\n" for header in includes)
        + '\n#pragma GCC diagnostic ignored "-Wmissing-field-initializers"\n'
        + f"\nnamespace chaperone {{\nnamespace {{\n\n"
        + "\n".join(private)
        + f"\n}}  // namespace\n\n{public}\n}}  // namespace chaperone\n"
    )


def _struct_headers(table: CallTable) -> list[str]:
    return ["<array>", "<cstddef>", *sorted({s.header for s in table.structs.values()})]


def _argument(arg: Argument) -> str:
    return designated(
        {
            "name": f'"{arg.name}"',
            "kind": f"ArgKind::{arg.kind}",
            "type": f"IntType::{arg.int_type}",
            "meaning": f"IntMeaning::{arg.meaning}",
            "constants": arg.constants and f"&kSet_{arg.constants}",
            "direction": f"Direction::{arg.direction}",
            "nullable": arg.nullable,
            "length": f"Length::{arg.length}",
            "lengthArg": arg.length_arg,
            "size": f"sizeof({arg.struct.cpp})" if arg.struct else arg.size,
            "sizedByResult": arg.sized_by_result,
            "structName": f'"{arg.struct.name}"' if arg.struct and arg.kind == "Struct" else None,
            "dirArg": arg.dir_arg,
            "flagsArg": arg.flags_arg,
            "follow": f"Follow::{arg.follow}",
            "followMask": arg.follow_mask or None,
            "emptyPath": f"EmptyPath::{arg.empty_path}",
            "emptyMask": arg.empty_mask or None,
            "namesEntry": arg.names_entry,
            "plainMask": arg.plain_mask or None,
        }
    )


def _call(table: CallTable, call: Call, args: str) -> str:
    classes = sum(1 << bit for bit, name in enumerate(table.classes) if name in call.classes)
    effects = [f"Effect::{effect_enumerator(effect)}" for effect in sorted(call.effects)]
    member = call.membership
    return designated(
        {
            "id": f"Sys::{call.enumerator}",
            "name": f'"{call.name}"',
            "args": args,
            "classes": f"{classes:#x}",
            "result": f"ResultKind::{call.result}",
            "targetArg": next((i for i, arg in enumerate(call.args) if arg.is_target), None),
            "family": list(table.families).index(member.family) if member else None,
            "doesPartOfJob": member and member.is_partial,
            "effects": " | ".join(effects) or None,
        }
    )


def _constant_sets(constants: Constants) -> list[str]:
    parts = []
    for name, members in constants.sets.items():
        items = [f'{{"{c.name}", {c.value}, {c.mask:#x}}}' for c in members]
        parts.append(
            array("Constant", f"kMembers_{name}", items)
            + f'constexpr ConstantSet kSet_{name}{{"{name}", kMembers_{name}}};\n'
        )
    return [*parts, array("const ConstantSet*", "kSets", [f"&kSet_{n}" for n in constants.sets])]


def call_table_source(table: CallTable, constants: Constants, abis: list[Abi]) -> str:
    parts = _constant_sets(constants)
    # Calls with equal arguments share one array, since each name costs a relocation at start-up.
    arrays: dict[tuple[str, ...], str] = {(): "{}"}
    rows = []
    for call in table.calls.values():
        args = tuple(map(_argument, call.args))
        if args not in arrays:
            arrays[args] = f"kArgs{len(arrays)}"
            parts.append(array("ArgInfo", arrays[args], list(args)))
        rows.append(_call(table, call, arrays[args]))
    spellings = {
        row.name: f'{{"{row.name}", Sys::{row.call.enumerator}}}'
        for abi in abis
        for row in abi.calls
        if row.name != row.call.name
    }
    parts += [
        array("CallInfo", "kCalls", rows),
        array("CallClass", "kClasses", [f'{{"{n}", "{s}"}}' for n, s in table.classes.items()]),
        array("CallFamily", "kFamilies", [f'{{"{n}", "{e}"}}' for n, e in table.families.items()]),
        "struct Spelling {\n  std::string_view name;\n  Sys id;\n};\n",
        f"constexpr std::array<Spelling, {len(spellings)}> kSpellings{{{{\n"
        + "".join(f"    {item},\n" for item in spellings.values())
        + "}};\n",
    ]
    public = """\
std::span<const ConstantSet* const> constantSets() { return kSets; }
std::span<const CallInfo> callTable() { return kCalls; }
std::span<const CallClass> callClasses() { return kClasses; }
std::span<const CallFamily> callFamilies() { return kFamilies; }

std::optional<Sys> findCall(std::string_view name) {
  for (const CallInfo& call : kCalls) {
    if (call.name == name) {
      return call.id;
    }
  }
  for (const Spelling& spelling : kSpellings) {
    if (spelling.name == name) {
      return spelling.id;
    }
  }
  return std::nullopt;
}
"""
    return source(['"chaperone/call_table.h"', *_struct_headers(table)], parts, public)


def _field(native: str, field: Field) -> str:
    """The compiler supplies the native side, so a layout row states only the foreign one."""
    if field.member == "value":
        offset, size = "0", f"sizeof({native})"
    elif field.member.startswith("["):
        index, _, member = field.member[1:].partition("].")
        element = f"{native}::value_type"
        offset = f"{index} * sizeof({element}) + offsetof({element}, {member})"
        size = f"sizeof({element}{{}}.{member})"
    else:
        offset = f"offsetof({native}, {field.member})"
        size = f"sizeof({native}{{}}.{field.member})"
    if field.text_offset is not None:
        offset, size = f"{offset} + {field.text_offset}", str(field.size)
    return f"{{{field.offset}, {field.size}, {offset}, {size}, {str(field.is_signed).lower()}}}"


def _layout(abi: Abi, layout: Layout) -> str:
    name = f"{abi.name}_{layout.name}"
    fields = [_field(f"Native_{name}", field) for field in layout.fields]
    return (
        f"using Native_{name} = {layout.struct.cpp};\n"
        + array("FieldLayout", f"kFields_{name}", fields)
        + f"constexpr StructLayout kLayout_{name}{{{layout.size}, kFields_{name}}};\n"
    )


def _slot(slot: Slot) -> str:
    return designated(
        {
            "word": slot.word,
            "highWord": slot.high_word,
            "shift": slot.shift or None,
            "id16": slot.id16,
            "oneWord": slot.one_word,
            "constant": slot.constant or None,
        }
    )


def _layouts_of(abi: Abi, row: AbiCall) -> str:
    names = [f"&kLayout_{abi.name}_{x.name}" if x else "nullptr" for x in row.layouts]
    return f"{{{', '.join(names)}}}" if any(row.layouts) else "{}"


def _abi_call(row: AbiCall, layouts: int) -> str:
    slots = ", ".join(map(_slot, row.slots))
    return designated(
        {
            "number": row.number,
            "name": f'"{row.name}"',
            "id": f"Sys::{row.call.enumerator}",
            "selectorMask": f"{row.selector_mask:#x}" if row.selector_mask else None,
            "selector": row.selector or None,
            "blockRegister": row.block_register,
            "blockWords": row.block_words or None,
            "slots": f"{{{{{slots}}}}}" if slots else None,
            "layouts": layouts or None,
        }
    )


def abi_tables_source(table: CallTable, abis: list[Abi]) -> str:
    parts = []
    for abi in abis:
        parts += [_layout(abi, layout) for layout in abi.layouts.values()]
        layouts = list(dict.fromkeys(["{}", *(_layouts_of(abi, row) for row in abi.calls)]))
        calls = [_abi_call(row, layouts.index(_layouts_of(abi, row))) for row in abi.calls]
        parts.append(array("StructLayouts", f"kLayouts_{abi.name}", layouts))
        parts.append(array("AbiCall", f"kCalls_{abi.name}", calls))
    rows = [
        f'{{"{a.name}", {a.audit_arch:#x}, {a.word_size}, {a.refused_bits:#x}, '
        f"kCalls_{a.name}, kLayouts_{a.name}}}"
        for a in abis
    ]
    parts.append(array("AbiTable", "kAbis", rows))
    public = "std::span<const AbiTable> abiTables() { return kAbis; }\n"
    return source(['"arch/linux/abi/abi_table.h"', *_struct_headers(table)], parts, public)
