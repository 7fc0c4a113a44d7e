#pragma once

#include <deque>
#include <map>
#include <string_view>
#include <vector>

#include "specc/ast.h"
#include "specc/diagnostics.h"
#include "specc/scope.h"

namespace chaperone::specc {

// Resolves names and types, and flattens patterns. What passes compiles as C++. Throws Abandoned.
class Checker {
 public:
  Checker(Program& program, Diagnostics& diagnostics)
      : program_(&program), diagnostics_(&diagnostics) {}

  void checkProgram();

  // Each checks a definition when it is first used. False if it is part of a cycle.
  bool require(Event& event, const Location& use);
  bool require(Function& function, const Location& use);
  bool require(Variable& variable, const Location& use);

  [[nodiscard]] Program& program() const { return *program_; }
  [[nodiscard]] Diagnostics& diagnostics() const { return *diagnostics_; }

  // Constants, parameters and state, each after those that its initial value uses.
  [[nodiscard]] const std::vector<Variable*>& variablesInOrder() const { return variablesInOrder_; }

 private:
  void makeScopes();
  const Scope& addScope(const Definitions& definitions, const std::vector<const Scope*>& outer);
  void checkAll(const Definitions& definitions);

  template <class Definition>
  bool checkOnce(Definition& definition, const Location& use);
  void check(Event& event, const Scope& scope);
  void check(Function& function, const Scope& scope);
  void check(Variable& variable, const Scope& scope);
  void check(Rule& rule, const Scope& scope);
  void checkHelper(const Function& function);

  Program* program_;
  Diagnostics* diagnostics_;
  std::deque<Scope> scopes_;
  std::map<const void*, const Scope*> scopeOf_;
  std::vector<std::string_view> inProgress_;
  std::vector<Variable*> variablesInOrder_;
};

// What is known inside one definition or rule while it is checked.
struct Frame {
  Checker* checker;
  const Scope* scope;
  std::vector<Variable*> locals;
  std::vector<Variable*> reads;   // the Bound variables that expressions have used
  std::vector<Variable*> hidden;  // bound somewhere, but not on every way here
  Effects effects = Pure;
  Effects allowed = ~Effects{0};
  std::string_view place;  // for messages: "a condition"
  bool isAfterCall = false;
  bool isBeforeStart = false;
  StateUse state;
  bool usesPaths = false;
  int deepestExpression = 0;
  int height = 0;

  [[nodiscard]] Variable* findLocal(std::string_view name) const;
  void error(const Location& where, std::string message) const;
  void addEffects(Effects more, const Location& where, std::string_view what);
};

}  // namespace chaperone::specc
