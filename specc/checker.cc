#include "specc/checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "specc/bounds.h"
#include "specc/cpp_names.h"
#include "specc/expression_checker.h"
#include "specc/pattern_checker.h"
#include "specc/statement_checker.h"
#include "specc/window_rules.h"

namespace chaperone::specc {
namespace {

using Storage = Variable::Storage;

void requireShallow(Diagnostics& diagnostics, int depth, const Location& where) {
  if (depth > kMaxDefinitionDepth) {
    diagnostics.fatal(where, fmt::format("definitions use one another too deeply; the limit is {}",
                                         kMaxDefinitionDepth));
  }
}

bool isLiteral(const Expr& value) {
  switch (value.form) {
    case Expr::Form::Int:
    case Expr::Form::Bool:
    case Expr::Form::String:
      return true;
    case Expr::Form::SetOf:
      return std::ranges::all_of(value.operands, [](const Expr* item) { return isLiteral(*item); });
    default:
      return false;
  }
}

// `param string mode = "a" in {"a", "b"};` has been parsed as a test.
void takeChoices(Frame& frame, Variable& parameter) {
  const Expr* test = parameter.initial;
  if (test == nullptr || test->form != Expr::Form::Call || test->text != "in") {
    return;
  }
  parameter.initial = test->operands[1];
  parameter.choices = checkAs(frame, test->operands[0], {Kind::Set, Kind::String});
  const std::vector<Expr*>& choices = parameter.choices->operands;
  if (!parameter.type.is(Kind::String) || !isLiteral(*parameter.choices) ||
      std::ranges::find(choices, parameter.initial->text, &Expr::text) == choices.end()) {
    frame.error(test->where,
                "only a string has choices; they are literals, and include the default");
  }
}

void checkParameter(Frame& frame, const Variable& parameter) {
  if (parameter.type.is(Kind::Map) || parameter.type.key == Kind::Bool) {
    frame.error(parameter.name.where,
                "a parameter is an int, a bool, a string, or a set of ints or strings");
  } else if (const Expr* initial = parameter.initial; initial != nullptr && !isLiteral(*initial)) {
    frame.error(initial->where, "a parameter's default is a literal, so that 'list' can show it");
  } else if (initial != nullptr && parameter.type.key == Kind::String) {
    for (const Expr* item : initial->operands) {
      if (item->text.empty() || item->text.find(',') != std::string::npos) {
        frame.error(item->where, "commas separate the items of a parameter, and none is empty");
      }
    }
  }
}

}  // namespace

Variable* Frame::findLocal(std::string_view name) const {
  const auto found = std::ranges::find(
      locals, name, [](const Variable* local) { return std::string_view(local->name.text); });
  return found == locals.end() ? nullptr : *found;
}

void Frame::error(const Location& where, std::string message) const {
  checker->diagnostics().error(where, std::move(message));
}

void Frame::addEffects(Effects more, const Location& where, std::string_view what) {
  if ((more & ~allowed) == NeedsEntry) {
    error(where, fmt::format("'{}' comes too late after the call; use result.set(-EPERM) with "
                             "'returns result', or kill()",
                             what));
  } else if ((more & ~allowed) != 0) {
    error(where, fmt::format("'{}' has effects, which {} must not have", what, place));
  }
  effects |= more;
}

const Scope& Checker::addScope(const Definitions& definitions,
                               const std::vector<const Scope*>& outer) {
  Scope& scope = scopes_.emplace_back(definitions, *diagnostics_);
  for (const Scope* other : outer) {
    scope.seeAlso(*other);
  }
  const auto claim = [&](const auto& list) {
    for (const void* definition : list) {
      scopeOf_[definition] = &scope;
    }
  };
  claim(definitions.events);
  claim(definitions.functions);
  claim(definitions.variables);
  return scope;
}

void Checker::makeScopes() {
  // Imports have no cycles, so each pass finishes at least one file.
  while (!scopeOf_.contains(&program_->modules.front())) {
    for (const Module& module : program_->modules) {
      std::vector<const Scope*> outer;
      for (const Module* imported : module.imports) {
        if (const auto found = scopeOf_.find(imported); found != scopeOf_.end()) {
          outer.push_back(found->second);
        }
      }
      if (!scopeOf_.contains(&module) && outer.size() == module.imports.size()) {
        scopeOf_[&module] = &addScope(module.definitions, outer);
      }
    }
  }
}

void Checker::checkProgram() {
  makeScopes();
  const Module& spec = program_->modules.front();
  for (const Module& module : program_->modules) {
    checkAll(module.definitions);
    for (const SupervisorDefinition& extra :
         module.supervisors | std::views::drop(&module == &spec ? 1 : 0)) {
      diagnostics_->error(extra.name.where, &module == &spec
                                                ? "a spec has one supervisor"
                                                : "an imported file cannot hold a supervisor");
    }
  }
  if (spec.supervisors.empty()) {
    return;
  }
  const SupervisorDefinition& supervisor = spec.supervisors.front();
  const Scope& scope = addScope(supervisor.members, {scopeOf_.at(&spec)});
  checkAll(supervisor.members);
  for (Rule* rule : supervisor.rules) {
    check(*rule, scope);
  }
}

void Checker::checkAll(const Definitions& definitions) {
  const auto each = [&](const auto& list) {
    for (auto* definition : list) {
      require(*definition, definition->name.where);
    }
  };
  each(definitions.variables);
  each(definitions.functions);
  each(definitions.events);
}

template <class Definition>
bool Checker::checkOnce(Definition& definition, const Location& use) {
  const std::string& name = definition.name.text;
  if (definition.progress == Progress::Checking) {
    std::string cycle;
    for (auto link = std::ranges::find(inProgress_, name); link != inProgress_.end(); ++link) {
      cycle += fmt::format("{} -> ", *link);
    }
    diagnostics_->error(use,
                        fmt::format("'{0}' is defined by itself, in a cycle: {1}{0}", name, cycle));
    return false;
  }
  if (definition.progress == Progress::Unchecked) {
    definition.progress = Progress::Checking;
    inProgress_.push_back(name);
    requireShallow(*diagnostics_, static_cast<int>(inProgress_.size()), use);
    check(definition, *scopeOf_.at(&definition));
    inProgress_.pop_back();
    definition.progress = Progress::Checked;
  }
  return true;
}

bool Checker::require(Event& event, const Location& use) { return checkOnce(event, use); }

bool Checker::require(Function& function, const Location& use) { return checkOnce(function, use); }

bool Checker::require(Variable& variable, const Location& use) { return checkOnce(variable, use); }

void Checker::check(Event& event, const Scope& scope) {
  Frame frame{this, &scope};
  checkEventPattern(frame, event);
  event.state = frame.state;
  event.height = frame.height + 1;
  requireShallow(*diagnostics_, event.height, event.name.where);
}

void Checker::check(Function& function, const Scope& scope) {
  Frame frame{this, &scope};
  for (Variable* parameter : function.parameters) {
    if (!parameter->declaredType) {
      frame.error(parameter->name.where, "a function's parameter needs a type, as in 'int count'");
    }
    parameter->type = parameter->declaredType.value_or(Type{});
    declare(frame, *parameter);
  }
  if (function.body == nullptr) {
    checkHelper(function);
    const bool canAct = std::ranges::any_of(function.parameters, [](const Variable* parameter) {
      return parameter->type.isArgument();
    });
    function.effects = canAct ? CallsHelper : Pure;
    return;
  }
  if (!checkBody(frame, *function.body, function.result) && !function.result.is(Kind::Void)) {
    frame.error(function.body->where,
                fmt::format("'{}' can get here without returning a value", function.name.text));
  }
  function.effects = frame.effects;
  function.nesting = function.body->depth + frame.deepestExpression;
  function.state = frame.state;
  function.usesPaths = frame.usesPaths;
  function.height = frame.height + 1;
  requireShallow(*diagnostics_, function.height, function.name.where);
}

void Checker::checkHelper(const Function& function) {
  if (!isFreeCppName(function.name.text)) {
    diagnostics_->error(
        function.name.where,
        fmt::format("'{}' cannot be the name of a C++ function", function.name.text));
  }
  for (const Function& other : program_->functions) {
    if (&other != &function && other.body == nullptr && other.progress == Progress::Checked &&
        other.name.text == function.name.text) {
      diagnostics_->error(function.name.where,
                          fmt::format("'{}' is declared extern twice", function.name.text));
    }
  }
}

void Checker::check(Variable& variable, const Scope& scope) {
  Frame frame{.checker = this,
              .scope = &scope,
              .allowed = Pure,
              .place = "an initial value",
              .isBeforeStart = true};
  variable.type = variable.declaredType.value_or(Type{});
  if (variable.type.isArgument()) {
    frame.error(
        variable.name.where,
        fmt::format("a {} lasts only as long as its call; keep its value as {}",
                    variable.type.name(), variable.type.is(Kind::Integer) ? "an int" : "a string"));
    variable.type = {};
  }
  if (variable.storage == Storage::Param) {
    takeChoices(frame, variable);
  }
  if (variable.initial != nullptr) {
    variable.initial = checkAs(frame, variable.initial, variable.type);
  } else if (variable.storage == Storage::Const) {
    frame.error(variable.name.where, "a constant needs a value");
  }
  if (variable.storage == Storage::Param) {
    checkParameter(frame, variable);
  }
  variablesInOrder_.push_back(&variable);
}

void Checker::check(Rule& rule, const Scope& scope) {
  Frame frame{this, &scope};
  if (rule.pattern != nullptr && !checkWindowPattern(frame, rule)) {
    checkRulePattern(frame, rule);
  }
  frame.reads.clear();
  frame.isAfterCall = rule.form == Rule::Form::After;
  if (rule.result != nullptr) {
    rule.result->type = {Kind::Integer};
    declare(frame, *rule.result);
  }
  if (rule.when != nullptr) {
    rule.when = checkCondition(frame, rule.when);
  }
  frame.allowed = frame.isAfterCall ? ~Effects{NeedsEntry} : ~Effects{0};
  checkBody(frame, *rule.body, {Kind::Void});
  if (rule.window != nullptr && (frame.effects & NeedsEntry) != 0) {
    frame.error(rule.where,
                "a window event is no call, so it cannot be refused or faked; use kill()");
  }
  rule.effects = frame.effects;
  rule.state = frame.state;
  rule.usedByBody = frame.reads;
}

}  // namespace chaperone::specc
