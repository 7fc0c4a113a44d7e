#!/usr/bin/env python3
"""Generates the C++ tables, SupIfc and the reference page from the system-call table."""

import argparse
import sys
from pathlib import Path

from abi_parser import Abi, read_abi
from call_model import CallTable
from call_parser import read_calls
from constant_sets import read_constants
from emit_forms import forms_source
from emit_headers import sup_ifc_header, sys_header
from emit_reference import reference_page
from emit_tables import abi_tables_source, call_table_source
from form_parser import read_forms
from table_source import TableError


def _read_abis(folder: Path, table: CallTable) -> list[Abi]:
    abis = [read_abi(path, table) for path in sorted(folder.glob("*.abi"))]
    if sum(abi.is_native for abi in abis) != 1:
        raise TableError(f"{folder}: error: exactly one .abi file here must be marked 'native'")
    return sorted(abis, key=lambda abi: not abi.is_native)


def _write_if_changed(path: Path, text: str) -> None:
    """An untouched header keeps its time, so its includers are not rebuilt."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _generate(tables: Path, arch: Path, output: Path | None, reference: Path | None) -> None:
    constants = read_constants([tables / "constants.tbl", *sorted(arch.glob("*.tbl"))])
    table = read_calls(tables / "calls.tbl", constants)
    abis = _read_abis(arch, table)
    if output:
        headers = output / "include/chaperone/generated"
        _write_if_changed(headers / "sys.h", sys_header(table))
        _write_if_changed(headers / "sup_ifc.h", sup_ifc_header(table))
        _write_if_changed(output / "call_table.cc", call_table_source(table, constants, abis))
        _write_if_changed(output / "abi_tables.cc", abi_tables_source(table, abis))
        paths = [tables / "arguments.forms", *sorted(arch.glob("*.forms"))]
        forms = read_forms(paths, table, constants, abis)
        _write_if_changed(output / "forms.cc", forms_source(table, constants, forms))
    if reference:
        _write_if_changed(reference, reference_page(table, abis))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", type=Path, required=True, help="an instruction set's folder")
    parser.add_argument(
        "--tables", type=Path, default=Path(__file__).parent, help="the folder of calls.tbl"
    )
    parser.add_argument("--output", type=Path, help="the folder for the C++ files")
    parser.add_argument("--reference", type=Path, help="the file for the reference page")
    options = parser.parse_args()
    try:
        _generate(options.tables, options.arch, options.output, options.reference)
    except (TableError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
