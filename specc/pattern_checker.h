#pragma once

#include "specc/checker.h"

// Flattens patterns into steps, and works out which variables are bound where.
//
// A name in an argument's place binds a new variable, unless it is already known; then, like any
// other expression there, it must equal the argument. A variable lasts beyond `||` if every side
// binds it, and not beyond `*` or `!`.

namespace chaperone::specc {

void checkEventPattern(Frame& frame, Event& event);

// Leaves the variables that the rule's body can use in `frame.locals`.
void checkRulePattern(Frame& frame, Rule& rule);

}  // namespace chaperone::specc
