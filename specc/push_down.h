#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "chaperone/subscription.h"
#include "specc/ast.h"

// Finds the part of a condition that a seccomp filter can decide.

namespace chaperone::specc {

// Holds when one of its conditions does. It is true wherever the spec's condition is, and perhaps
// more often.
using Tests = std::vector<Condition>;

inline constexpr std::size_t kMaxTestsInCondition = 4;

// Where a variable's value lies among the call's registers.
using Registers = std::map<const Variable*, std::uint8_t>;

Tests always();
Tests both(const Tests& first, const Tests& second);
Tests pushDown(const Expr& condition, const Registers& registers);

}  // namespace chaperone::specc
