#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "specc/ast.h"

namespace chaperone::specc {

// One overload of an operator, function, method or conversion. Of those that fit, the one that
// needs the fewest conversions is taken, and of those the first.
struct Builtin {
  std::string_view name;
  std::vector<Type> parameters;
  Type result;
  std::string code;  // C++, with $0, $1, ... for the operands, $* for a message, $+ for the rest
  Effects effects = Pure;
  bool changesFirst = false;  // its first operand must be a variable that can change
  bool takesMessage = false;  // a format string and its values may follow the parameters
  bool isFact = false;        // it does not follow from its operand's resolved name
  bool opensFiles = false;    // in the monitor
  std::string_view trait;     // that the runtime must be told of
};

// Names that start with a space are the checker's own, such as the conversions.
std::span<const Builtin> findBuiltins(std::string_view name);
std::vector<std::string_view> builtinNames();

}  // namespace chaperone::specc
