#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "specc/ast.h"

namespace chaperone::specc {

// What a string is good for, which decides how the supervisor prepares it at the start.
enum class Use : std::uint8_t { Name, Glob, Network, Supervisor, Text };

std::string cppType(const Type& type);
std::string cppNumber(std::int64_t number);

// Turns checked expressions into C++, and notes what that code needs around it.
class ExpressionEmitter {
 public:
  std::string emit(const Expr& expression, Use use = Use::Name);

  // Without the outer parentheses, for `if (...)`.
  std::string emitCondition(const Expr& expression);

  // Sets are built in place here, since the hoisted ones may depend on the variable.
  std::string emitInitialValue(const Variable& variable);

  // From now on `code` stands for the expression, so that it is evaluated only once.
  void substitute(const Expr& expression, std::string code);

  // Every name has a prefix, so none can be a keyword or a macro.
  std::string nameOf(const Variable& variable);
  std::string memberName(const Variable& variable);
  std::string nameOf(const Function& function);
  std::string nameOf(const Event& event);

  struct Hoisted {
    std::string type;
    std::string name;
    std::string value;
  };

  // Each list grows as code is emitted.
  std::vector<const Function*> functions;
  std::vector<const Event*> events;
  std::vector<Hoisted> hoisted;  // sets and maps that are built once
  std::set<std::pair<Use, std::string>> pins;
  std::map<std::string, std::string> directoryParameters;  // the name, and the code

 private:
  std::string translate(const Expr& expression, Use use, bool isConstant);
  std::string emitBraces(const Expr& braces, bool isConstant);
  std::string emitBuiltin(const Expr& call, bool isConstant);
  std::string emitMessage(const Expr& call);
  std::string emitShown(const Expr& value);
  std::string uniqueName(const void* definition, std::string_view prefix, const std::string& name);

  std::map<const void*, std::string> names_;
  std::map<std::string, int> timesTaken_;
  std::map<const Expr*, std::string> substitutes_;
  bool hoists_ = true;
};

}  // namespace chaperone::specc
