#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "specc/ast.h"

namespace chaperone::specc {

// What a string is good for, which decides how the supervisor prepares it at the start.
enum class Use : std::uint8_t { Name, Glob, Network, Supervisor, Text };

// Known once the parameters are.
bool isFixedAtStart(const Expr& expression);

std::string cppType(const Type& type);
std::string cppNumber(std::int64_t number);

// Turns checked expressions into C++, and notes what that code needs around it.
class ExpressionEmitter {
 public:
  std::string emit(const Expr& expression, Use use = Use::Name);

  // A variable that is about to change.
  std::string emitChanged(const Expr& name);

  // Without the outer parentheses, for `if (...)`.
  std::string emitCondition(const Expr& expression);

  // Sets are built in place here, since the hoisted ones may depend on the variable.
  std::string emitInitialValue(const Variable& variable);

  // With other code in the place of some of its parts.
  std::string emitWith(const Expr& expression, std::map<const Expr*, std::string> substitutes);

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
  std::set<std::pair<std::string, std::string>>
      directoryParameters;            // a name, and code that uses it
  std::set<std::string_view> traits;  // as chaperone/spec_supervisor.h names them
  bool opensFiles = false;

 private:
  std::string translate(const Expr& expression, Use use, bool isConstant);
  std::string emitBraces(const Expr& braces, bool isConstant);
  std::string emitBuiltin(const Expr& call, bool isConstant);
  void expectDirectory(const Expr& directory);
  std::string emitMessage(const Expr& call);
  std::string emitShown(const Expr& value);
  std::string uniqueName(const void* definition, std::string_view prefix, const std::string& name);

  std::map<const void*, std::string> names_;
  std::map<std::string, int> timesTaken_;
  std::map<const Expr*, std::string> substitutes_;
  bool hoists_ = true;
};

}  // namespace chaperone::specc
