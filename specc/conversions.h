#pragma once

#include <optional>
#include <span>
#include <vector>

#include "specc/builtins.h"

// Implicit conversions, and the choice among overloads that rests on them.

namespace chaperone::specc {

// How much converting it takes to use a checked expression as `to`; nothing if it cannot be done.
std::optional<int> conversionCost(const Expr& from, const Type& to);
Expr* convert(Program& program, Expr* from, const Type& to);

const Builtin* chooseOverload(std::span<const Builtin> overloads,
                              const std::vector<Expr*>& operands);

// Converts the call's operands, and gives it the built-in's type.
void applyBuiltin(Program& program, Expr& call, const Builtin& builtin);

}  // namespace chaperone::specc
