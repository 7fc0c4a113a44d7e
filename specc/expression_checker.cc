#include "specc/expression_checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "specc/constant_folding.h"
#include "specc/conversions.h"
#include "specc/literal_checks.h"
#include "specc/name_advice.h"

namespace chaperone::specc {
namespace {

using Form = Expr::Form;
using Storage = Variable::Storage;

bool anyInvalid(const std::vector<Expr*>& operands) {
  return std::ranges::any_of(operands, [](const Expr* one) { return one->type.is(Kind::Invalid); });
}

void checkOperands(Frame& frame, Expr& expression) {
  for (Expr*& operand : expression.operands) {
    operand = checkExpression(frame, operand);
  }
}

void useVariable(Frame& frame, Expr& name, Variable& variable) {
  if (variable.storage >= Storage::Const && !frame.checker->require(variable, name.where)) {
    return;
  }
  if (variable.storage == Storage::Bound &&
      std::ranges::find(frame.reads, &variable) == frame.reads.end()) {
    frame.reads.push_back(&variable);
  }
  if (variable.storage >= Storage::State) {
    frame.state.read.insert(&variable);
  }
  variable.isUsed = true;
  name.variable = &variable;
  name.type = variable.type;
}

void checkMadeCall(Frame& frame, Expr& call) {
  const Expr& name = *call.operands[0];
  const std::optional<Sys> id = name.form == Form::String ? findCall(name.text) : std::nullopt;
  if (!id) {
    frame.error(name.where, "expected the name of a system call, as a string literal");
  } else if (call.operands.size() > callInfo(*id).args.size() + 1) {
    frame.error(call.where,
                fmt::format("'{}' has only {} arguments", name.text, callInfo(*id).args.size()));
  }
  for (Expr*& operand : std::span(call.operands).subspan(1)) {
    if (!operand->type.is(Kind::Path)) {
      operand =
          checkAs(frame, operand, {operand->type.value().is(Kind::Int) ? Kind::Int : Kind::String});
    }
  }
}

void checkSetTarget(Frame& frame, const Expr& target) {
  const bool isAlwaysInput = target.type.is(Kind::Path) || target.type.is(Kind::CharPtr) ||
                             target.type.is(Kind::StringArray) || target.type.is(Kind::Integer);
  if (frame.isAfterCall && isAlwaysInput && target.variable != nullptr &&
      target.variable->storage == Storage::Bound) {
    frame.error(target.where,
                fmt::format("the call has already used '{}'; set it in an 'on' rule", target.text));
  }
}

void callBuiltin(Frame& frame, Expr& call, std::span<const Builtin> overloads) {
  const Builtin* builtin = chooseOverload(overloads, call.operands);
  if (builtin == nullptr) {
    frame.error(call.where, explainMismatch(call, overloads));
    return;
  }
  applyBuiltin(frame.checker->program(), call, *builtin);
  frame.addEffects(builtin->effects, call.where, call.text);
  if (builtin->changesFirst) {
    checkChange(frame, *call.operands[0]);
  }
  if (call.text == "makeCall") {
    checkMadeCall(frame, call);
  } else if (builtin->takesMessage) {
    checkMessage(frame, call);
  }
  if (builtin->effects == Acts && !builtin->takesMessage) {
    checkSetTarget(frame, *call.operands[0]);
  }
  if (frame.isBeforeStart && builtin->parameters.empty() && !builtin->takesMessage) {
    frame.error(call.where, fmt::format("'{}' has no value before the program starts", call.text));
  }
  checkLiteralOperands(frame, call);
}

void callFunction(Frame& frame, Expr& call, Function& function) {
  if (!frame.checker->require(function, call.where)) {
    return;
  }
  if (call.operands.size() != function.parameters.size()) {
    frame.error(call.where, fmt::format("'{}' takes {} arguments, not {}", call.text,
                                        function.parameters.size(), call.operands.size()));
    return;
  }
  // It could read a variable that has no value yet.
  if (frame.isBeforeStart && function.body != nullptr) {
    frame.error(call.where, "an initial value can call only built-in and extern functions");
  }
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    call.operands[i] = checkAs(frame, call.operands[i], function.parameters[i]->type);
  }
  frame.addEffects(function.effects, call.where, call.text);
  frame.height = std::max(frame.height, function.height);
  frame.state.add(function.state);
  call.function = &function;
  call.type = function.result;
}

void checkCall(Frame& frame, Expr& call) {
  checkOperands(frame, call);
  auto* function = frame.scope->find<Function>(call.text);
  const std::span<const Builtin> overloads = findBuiltins(call.text);
  if (function == nullptr && overloads.empty()) {
    frame.error(call.where, explainUnknownFunction(frame, call.text));
  } else if (function != nullptr) {
    callFunction(frame, call, *function);
  } else if (!anyInvalid(call.operands)) {
    callBuiltin(frame, call, overloads);
  }
  if (call.builtin != nullptr && call.text == "-") {
    // So that a parameter's default can be negative.
    if (const auto value = call.operands.size() == 1 && call.operands[0]->form == Form::Int
                               ? constantValue(call)
                               : std::nullopt) {
      call = {.where = call.where, .number = *value, .type = {Kind::Int}};
    }
  }
}

void checkName(Frame& frame, Expr& name) {
  Variable* variable = frame.findLocal(name.text);
  if (variable == nullptr) {
    variable = frame.scope->find<Variable>(name.text);
  }
  const bool isHidden = std::ranges::any_of(
      frame.hidden, [&](const Variable* hidden) { return hidden->name.text == name.text; });
  if (variable != nullptr) {
    useVariable(frame, name, *variable);
  } else if (const std::optional<std::int64_t> constant = findConstant(name.text)) {
    name.form = Form::Int;
    name.number = *constant;
    name.type = {Kind::Int};
  } else if (isHidden) {
    frame.error(name.where, explainHiddenName(frame, name.text));
  } else if (const Builtin* property = chooseOverload(findBuiltins(name.text), {});
             property != nullptr && !property->takesMessage) {
    name.form = Form::Call;
    callBuiltin(frame, name, {property, 1});
  } else {
    frame.error(name.where, explainUnknownName(frame, name.text));
  }
}

void checkChoice(Frame& frame, Expr& choice) {
  checkOperands(frame, choice);
  std::vector<Expr*>& parts = choice.operands;
  parts[0] = checkAs(frame, parts[0], {Kind::Bool});
  const Type type = parts[1]->type == parts[2]->type ? parts[1]->type : parts[1]->type.value();
  parts[1] = checkAs(frame, parts[1], type);
  parts[2] = checkAs(frame, parts[2], type);
  choice.type = anyInvalid(parts) ? Type{} : type;
}

void checkBraces(Frame& frame, Expr& braces) {
  checkOperands(frame, braces);
  const bool isMap = braces.form == Form::MapOf;
  std::vector<Expr*>& items = braces.operands;
  if (items.empty()) {
    braces.type = {Kind::Set};
    return;
  }
  const Type key = items[0]->type.value();
  const Type mapped = isMap ? items[1]->type.value() : Type{Kind::Void};
  if (anyInvalid(items)) {
    return;
  }
  if (!key.isScalar() || (isMap && !mapped.isScalar())) {
    frame.error(braces.where, "a set or map holds only int, bool and string");
    return;
  }
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = checkAs(frame, items[i], isMap && i % 2 == 1 ? mapped : key);
  }
  braces.type = {isMap ? Kind::Map : Kind::Set, key.kind, mapped.kind};
}

}  // namespace

Expr* checkExpression(Frame& frame, Expr* expression) {
  if (expression->isChecked) {
    return expression;
  }
  switch (expression->form) {
    case Form::Int:
      expression->type = {Kind::Int};
      break;
    case Form::Bool:
      expression->type = {Kind::Bool};
      break;
    case Form::String:
      expression->type = {Kind::String};
      break;
    case Form::Name:
      checkName(frame, *expression);
      break;
    case Form::Call:
      checkCall(frame, *expression);
      break;
    case Form::Choice:
      checkChoice(frame, *expression);
      break;
    case Form::SetOf:
    case Form::MapOf:
      checkBraces(frame, *expression);
      break;
  }
  expression->isChecked = true;
  frame.deepestExpression = std::max(frame.deepestExpression, expression->depth);
  frame.usesPaths = frame.usesPaths || expression->type.is(Kind::Path) ||
                    (expression->function != nullptr && expression->function->usesPaths);
  return expression;
}

Expr* checkAs(Frame& frame, Expr* expression, const Type& type) {
  expression = checkExpression(frame, expression);
  if (expression->type.is(Kind::Invalid) || type.is(Kind::Invalid)) {
    return expression;
  }
  if (type.is(Kind::Void) || !conversionCost(*expression, type)) {
    frame.error(expression->where, fmt::format("expected {}, but this is {}",
                                               type.is(Kind::Void) ? "a value" : type.name(),
                                               expression->type.name()));
    return expression;
  }
  return convert(frame.checker->program(), expression, type);
}

Expr* checkCondition(Frame& frame, Expr* expression) {
  const Effects outer = std::exchange(frame.allowed, CallsHelper);
  frame.place = "a condition";
  expression = checkAs(frame, expression, {Kind::Bool});
  frame.allowed = outer;
  return expression;
}

Expr* makeCall(Frame& frame, const Location& where, std::string name, std::vector<Expr*> operands) {
  return checkExpression(frame, &frame.checker->program().expressions.emplace_back(Expr{
                                    Form::Call, where, std::move(name), 0, std::move(operands)}));
}

void checkChange(Frame& frame, const Expr& target) {
  const Variable* variable = target.variable;
  if (target.type.is(Kind::Invalid)) {
    return;
  }
  if (variable == nullptr && target.form == Expr::Form::Call &&
      (target.type.is(Kind::Integer) || target.type.is(Kind::CharPtr))) {
    frame.error(target.where,
                fmt::format("'{0}' belongs to the call; use .{0}.set(...)", target.text));
  } else if (variable == nullptr) {
    frame.error(target.where, "only a variable can be changed");
  } else if (variable->storage == Storage::State || variable->storage == Storage::Shared) {
    frame.addEffects(WritesState, target.where, target.text);
    frame.state.changed.insert(variable);
  } else if (variable->storage == Storage::Bound || variable->storage == Storage::Result) {
    frame.error(target.where,
                fmt::format("'{0}' belongs to the call; use {0}.set(...)", target.text));
  } else if (variable->storage != Storage::Local) {
    frame.error(target.where,
                fmt::format("'{}' cannot be changed; copy it with 'let'", target.text));
  }
}

}  // namespace chaperone::specc
