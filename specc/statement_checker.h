#pragma once

#include "specc/checker.h"

namespace chaperone::specc {

void declare(Frame& frame, Variable& variable);

// True if every way through it returns.
bool checkBody(Frame& frame, Statement& body, const Type& result);

}  // namespace chaperone::specc
