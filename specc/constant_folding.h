#pragma once

#include <cstdint>
#include <optional>

#include "specc/ast.h"

namespace chaperone::specc {

// The value of a checked int expression, if it is simple enough to be known now.
std::optional<std::int64_t> constantValue(const Expr& expression);

}  // namespace chaperone::specc
