"""Writes the C++ source that holds the forms of arguments."""

from call_model import CallTable
from constant_sets import Constants
from emit_tables import array, designated, source
from form_parser import Choice, Form, Forms, Rule


class _Emitter:
    """Defines each distinct form and list once, before its first use."""

    def __init__(self, constants: Constants) -> None:
        self._sets = list(constants.sets)
        self._names: dict[object, str] = {}
        self.parts: list[str] = []

    def _list(self, type_name: str, items: list[str]) -> str | None:
        key = (type_name, *items)
        if items and key not in self._names:
            self._names[key] = f"kList{len(self._names)}"
            self.parts.append(array(type_name, self._names[key], items))
        return self._names.get(key)

    def form(self, form: Form) -> str:
        if form not in self._names:
            members = [
                f'{{"{m.name}", {self.form(m.form)}, {str(m.is_required).lower()}}}'
                for m in form.members
            ]
            fields = designated(
                {
                    "shape": f"Shape::{form.shape}",
                    "width": form.width,
                    "constants": self._sets.index(form.constants) if form.constants else None,
                    "count": form.count,
                    "element": form.element and self.form(form.element),
                    "members": self._list("FormMember", members),
                }
            )
            self._names[form] = f"kForm{len(self._names)}"
            self.parts.append(f"constexpr Form {self._names[form]}{fields};\n")
        return f"&{self._names[form]}"

    def _choice(self, choice: Choice) -> str:
        values = [f"{{{value}, {mask:#x}}}" for value, mask in choice.values]
        return f"{{{choice.arg}, {self._list('MaskedValue', values)}}}"

    def rule(self, rule: Rule) -> str:
        word_size, number = rule.spelling or (None, None)
        return designated(
            {
                "call": f"Sys::{rule.call.enumerator}",
                "arg": rule.arg,
                "countArg": rule.count_arg,
                "wordSize": word_size,
                "number": number,
                "choices": self._list("FormChoice", list(map(self._choice, rule.choices))),
                "given": rule.given and self.form(rule.given),
                "returned": rule.returned and self.form(rule.returned),
            }
        )


def forms_source(table: CallTable, constants: Constants, forms: Forms) -> str:
    emitter = _Emitter(constants)
    order = list(table.calls)
    rules = [emitter.rule(r) for r in sorted(forms.rules, key=lambda r: order.index(r.call.name))]
    controls = [
        f'{{{level}, {kind}, "{name}", {emitter.form(form)}}}'
        for level, kind, name, form in forms.controls
    ]
    netlink = emitter.form(forms.structs["netlink_header"])
    public = f"""\
std::span<const FormRule> formRules() {{ return kRules; }}
std::span<const ControlForm> controlForms() {{ return kControls; }}
const Form& netlinkHeaderForm() {{ return *{netlink}; }}
"""
    lists = [array("FormRule", "kRules", rules), array("ControlForm", "kControls", controls)]
    return source(['"runtime/decode/form.h"'], emitter.parts + lists, public)
