#pragma once

#include "specc/checker.h"

// What would be a fault at run time, where a call of a built-in shows it now.

namespace chaperone::specc {

// A format and its values.
void checkMessage(Frame& frame, const Expr& call);

// An errno, a signal, a glob or an address.
void checkLiteralOperands(Frame& frame, const Expr& call);

}  // namespace chaperone::specc
