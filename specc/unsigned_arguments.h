#pragma once

#include "specc/ast.h"
#include "specc/diagnostics.h"

namespace chaperone::specc {

// In C, `uid == -1` holds for the id 0xffffffff. In a spec, both sides have 64 bits.
void warnOfNegativeComparisons(const Program& program, Diagnostics& diagnostics);

}  // namespace chaperone::specc
