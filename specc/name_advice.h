#pragma once

#include <span>
#include <string>
#include <string_view>

#include "specc/builtins.h"
#include "specc/checker.h"

// The messages for a name that is unknown or misused.

namespace chaperone::specc {

std::string explainUnknownName(const Frame& frame, std::string_view name);
std::string explainHiddenName(const Frame& frame, std::string_view name);
std::string explainUnknownFunction(const Frame& frame, std::string_view name);
std::string explainUnknownEvent(const Frame& frame, std::string_view name);
std::string explainMismatch(const Expr& call, std::span<const Builtin> overloads);

}  // namespace chaperone::specc
