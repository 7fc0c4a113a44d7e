#pragma once

#include <string>

#include "specc/code_writer.h"
#include "specc/expression_emitter.h"

namespace chaperone::specc {

// Writes the member functions for a spec's functions, events, steps and actions.
class BodyEmitter {
 public:
  BodyEmitter(ExpressionEmitter& expressions, CodeWriter& out)
      : expressions_(&expressions), out_(&out) {}

  void emitFunction(const Function& function);
  void emitEvent(const Event& event);
  void emitStep(const std::string& name, const Step& step);
  void emitAction(const std::string& name, const Rule& rule);

  // The hooks for those of the rules that are on a window event.
  void emitWindowRules(const std::vector<Rule*>& rules);

  // A comment with the place and its line of the spec.
  void quote(const Location& where);

 private:
  void emitAlternative(const Alternative& alternative, const Step& step);
  void emitWindowRule(const Rule& rule);
  void declareFromRow(const std::vector<Variable*>& variables);
  void emitStatements(const Statement& statement);
  void emitStatement(const Statement& statement);
  void emitCallStatement(const Expr& call);

  ExpressionEmitter* expressions_;
  CodeWriter* out_;
  bool isInAction_ = false;
};

// "Int name(const std::string& v_text)".
std::string cppSignature(const Function& function, const std::string& name);

}  // namespace chaperone::specc
