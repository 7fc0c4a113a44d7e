#include "specc/name_advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "specc/moments.h"
#include "specc/window_rules.h"

namespace chaperone::specc {
namespace {

template <class Range, class GetType>
std::string listTypes(const Range& items, GetType typeOfItem) {
  std::string list;
  for (const auto& item : items) {
    list += (list.empty() ? "" : ", ") + typeOfItem(item).name();
  }
  return '(' + list + ')';
}

std::string orImportAdvice(const Frame& frame, std::string advice) {
  const bool hasImports = frame.checker->program().modules.size() > 1;
  return advice.empty() && !hasImports ? "; is 'import linux;' missing?" : std::move(advice);
}

}  // namespace

std::string explainUnknownName(const Frame& frame, std::string_view name) {
  std::vector<std::string_view> names;
  names.reserve(frame.locals.size());
  for (const Variable* local : frame.locals) {
    names.push_back(local->name.text);
  }
  frame.scope->addNames<Variable>(names);
  for (const ConstantSet* set : constantSets()) {
    for (const Constant& constant : set->members) {
      names.push_back(constant.name);
    }
  }
  return fmt::format("unknown name '{}'{}", name, suggest(name, names));
}

std::string explainHiddenName(const Frame& frame, std::string_view name) {
  std::vector<Type> types;
  for (const Variable* hidden : frame.hidden) {
    if (hidden->name.text == name) {
      types.push_back(hidden->type);
    }
  }
  if (types.size() < 2) {
    return fmt::format("'{}' is not bound on every way here", name);
  }
  return fmt::format(
      "'{0}' is not bound with one type: it is {1} on one way here and {2} on another; write two "
      "rules, or "
      "an event whose parameter has one type, as in 'event e(Path {0}) ::= ...'",
      name, types[0].name(), types[1].name());
}

std::string explainUnknownFunction(const Frame& frame, std::string_view name) {
  std::vector<std::string_view> names = builtinNames();
  frame.scope->addNames<Function>(names);
  return fmt::format("unknown function '{}'{}", name, orImportAdvice(frame, suggest(name, names)));
}

std::string explainUnknownEvent(const Frame& frame, std::string_view name) {
  if (findWindowEvent(name) != nullptr) {
    return fmt::format("'{0}' is no call, so it stands alone: 'on {0}(...) [when ...]'", name);
  }
  std::vector<std::string_view> names;
  std::ranges::transform(kWindowEvents, std::back_inserter(names), &WindowEvent::name);
  std::ranges::transform(kMoments, std::back_inserter(names), &Moment::name);
  frame.scope->addNames<Event>(names);
  for (const CallInfo& call : callTable()) {
    names.push_back(call.name);
  }
  names.insert(names.end(), {"default", "sequence"});
  return fmt::format("unknown event '{}'{}", name, orImportAdvice(frame, suggest(name, names)));
}

std::string explainMismatch(const Expr& call, std::span<const Builtin> overloads) {
  std::string message =
      fmt::format("'{}' cannot take {}; it takes ", call.text == " put" ? "[]" : call.text,
                  listTypes(call.operands, [](const Expr* operand) { return operand->type; }));
  for (const Builtin& builtin : overloads) {
    message += &builtin == overloads.data() ? "" : " or ";
    message += listTypes(builtin.parameters, [](const Type& type) { return type; });
  }
  const bool hasBool = std::ranges::any_of(
      call.operands, [](const Expr* operand) { return operand->type.is(Kind::Bool); });
  if (hasBool && (call.text == "&" || call.text == "|")) {
    message += "; as in C++, comparisons bind more tightly, so add parentheses";
  }
  const bool takesPath = std::ranges::any_of(overloads, [](const Builtin& builtin) {
    return !builtin.parameters.empty() && builtin.parameters[0].is(Kind::Path);
  });
  if (takesPath && std::isalpha(call.text.front()) != 0 && !call.operands.empty() &&
      call.operands[0]->type.is(Kind::Integer)) {
    message += "; for the file behind a descriptor, write path(fd)";
  }
  return message;
}

}  // namespace chaperone::specc
