#include "specc/conversions.h"

#include <algorithm>

namespace chaperone::specc {
namespace {

// Dearer than any other, so that two strings compare as strings and two ints as ints.
constexpr int kFarCost = 4;

Expr* wrap(Program& program, std::string_view conversion, Expr* operand) {
  const Builtin& builtin = findBuiltins(conversion).front();
  return &program.expressions.emplace_back(Expr{.form = Expr::Form::Call,
                                                .where = operand->where,
                                                .text = std::string(conversion),
                                                .operands = {operand},
                                                .type = builtin.result,
                                                .isChecked = true,
                                                .builtin = &builtin});
}

bool isEmptyBraces(const Expr& expression) {
  return expression.form == Expr::Form::SetOf && expression.operands.empty();
}

// A parameter's type, given the first operand's.
Type specialise(const Type& parameter, const Type& first) {
  if (parameter.is(Kind::Key) || parameter.is(Kind::Mapped)) {
    return {parameter.is(Kind::Key) ? first.key : first.mapped};
  }
  const bool isAnyContainer = parameter.isContainer() && parameter.key == Kind::Void;
  const bool isAnyPointer = parameter.is(Kind::AnyPointer);
  if ((isAnyContainer && first.is(parameter.kind)) ||
      (isAnyPointer && first.isArgument() && !first.is(Kind::Integer))) {
    return first;
  }
  return parameter;
}

std::optional<int> overloadCost(const Builtin& builtin, const std::vector<Expr*>& operands) {
  const std::size_t count = builtin.parameters.size();
  if (operands.size() < count || (operands.size() > count && !builtin.takesMessage)) {
    return std::nullopt;
  }
  const bool isEquality = builtin.name == "==" || builtin.name == "!=";
  int total = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Type wanted = specialise(builtin.parameters[i], operands[0]->type);
    const std::optional<int> cost = conversionCost(*operands[i], wanted);
    // `flags == true` would mean something else than in C++; nothing can be set in a name.
    const bool mustBeExact = (isEquality && wanted.is(Kind::Bool)) ||
                             (i == 0 && builtin.name == "set") ||
                             (i == 0 && isEmptyBraces(*operands[0]));
    if (!cost || (mustBeExact && *cost != 0)) {
      return std::nullopt;
    }
    total += *cost;
  }
  return total;
}

}  // namespace

std::optional<int> conversionCost(const Expr& from, const Type& to) {
  const Type& type = from.type;
  if (isEmptyBraces(from)) {
    return to.isContainer() && to.key != Kind::Void ? std::optional(1) : std::nullopt;
  }
  if (type == to) {
    return 0;
  }
  if (type.value() == to) {
    return 1;
  }
  const bool isTruth = to.is(Kind::Bool) && type.value().is(Kind::Int);
  const bool isName = to.is(Kind::Path) && (type.is(Kind::String) || type.is(Kind::CharPtr));
  return isTruth || isName ? std::optional(kFarCost) : std::nullopt;
}

Expr* convert(Program& program, Expr* from, const Type& to) {
  if (isEmptyBraces(*from)) {
    from->type = to;
  }
  if (from->type == to) {
    return from;
  }
  if (from->type.isArgument()) {
    from = wrap(program, from->type.is(Kind::Integer) ? " int" : " string", from);
  }
  if (from->type == to) {
    return from;
  }
  return wrap(program, to.is(Kind::Bool) ? " bool" : " path", from);
}

const Builtin* chooseOverload(std::span<const Builtin> overloads,
                              const std::vector<Expr*>& operands) {
  const Builtin* best = nullptr;
  int bestCost = 0;
  for (const Builtin& builtin : overloads) {
    const std::optional<int> cost = overloadCost(builtin, operands);
    if (cost && (best == nullptr || *cost < bestCost)) {
      best = &builtin;
      bestCost = *cost;
    }
  }
  return best;
}

void applyBuiltin(Program& program, Expr& call, const Builtin& builtin) {
  const Type first = call.operands.empty() ? Type{} : call.operands[0]->type;
  for (std::size_t i = 0; i < builtin.parameters.size(); ++i) {
    Expr*& operand = call.operands[i];
    // A set of names holds a Path if it holds any name for it.
    if (builtin.parameters[i].is(Kind::Key) && operand->type.is(Kind::Path)) {
      operand = wrap(program, " key", operand);
    }
    operand = convert(program, operand, specialise(builtin.parameters[i], first));
  }
  call.builtin = &builtin;
  call.type = specialise(builtin.result, first);
}

}  // namespace chaperone::specc
