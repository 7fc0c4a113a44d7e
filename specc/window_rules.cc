#include "specc/window_rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "specc/statement_checker.h"

namespace chaperone::specc {

const WindowEvent* findWindowEvent(std::string_view name) {
  const auto* found = std::ranges::find(kWindowEvents, name, &WindowEvent::name);
  return found != kWindowEvents.end() ? found : nullptr;
}

bool checkWindowPattern(Frame& frame, Rule& rule) {
  const Pattern& pattern = *rule.pattern;
  if (rule.form != Rule::Form::On || pattern.form != Pattern::Form::Call ||
      frame.scope->find<Event>(pattern.name.text) != nullptr) {
    return false;
  }
  rule.window = findWindowEvent(pattern.name.text);
  if (rule.window == nullptr) {
    return false;
  }
  for (const Expr* argument : pattern.arguments) {
    const std::size_t index = rule.windowVariables.size();
    if (index == kWindowArguments.size()) {
      frame.error(argument->where,
                  fmt::format("'{}' has only {} arguments", rule.window->name, index));
      break;
    }
    Variable*& variable = rule.windowVariables.emplace_back();
    const std::string& name = argument->text;
    if (argument->form != Expr::Form::Name || frame.scope->find<Variable>(name) != nullptr ||
        findConstant(name)) {
      frame.error(argument->where,
                  "a window event's argument is a new name or '_'; compare it after 'when'");
    } else if (name != "_") {
      const bool canChange = !kWindowArguments.at(index).setter.empty();
      variable = &frame.checker->program().variables.emplace_back(
          Variable{.name = {name, argument->where},
                   .storage = canChange ? Variable::Storage::Local : Variable::Storage::Fixed,
                   .type = {Kind::Int}});
      declare(frame, *variable);
    }
  }
  return true;
}

}  // namespace chaperone::specc
