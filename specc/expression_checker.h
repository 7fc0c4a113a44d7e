#pragma once

#include <string>
#include <vector>

#include "specc/checker.h"

// Each returns the checked expression, which may be a conversion around the one given. After an
// error its type is Invalid.

namespace chaperone::specc {

Expr* checkExpression(Frame& frame, Expr* expression);
Expr* checkAs(Frame& frame, Expr* expression, const Type& type);

// A bool, or an int as in C++, with no effects.
Expr* checkCondition(Frame& frame, Expr* expression);

// Checks a call that the checker has made up.
Expr* makeCall(Frame& frame, const Location& where, std::string name, std::vector<Expr*> operands);

// Notes a change to `target`, which must be a variable that can change.
void checkChange(Frame& frame, const Expr& target);

}  // namespace chaperone::specc
