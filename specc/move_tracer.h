#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "specc/code_writer.h"
#include "specc/move_values.h"

namespace chaperone::specc {

// Follows one rule with one of its paths taken as the file that gets another name, and writes the
// code that tells the Move where the rule has an effect. Each branch is followed, under the Truth
// with which it is `reached`.
class MoveTracer {
 public:
  // `judgesWrites` is C++, for Move::restricts(). Unless the rule `decides`, no verdict depends on
  // the names that it stores.
  MoveTracer(ExpressionEmitter& expressions, const void* file, std::string judgesWrites,
             bool decides)
      : expressions_(&expressions),
        file_(file),
        judgesWrites_(std::move(judgesWrites)),
        decides_(decides) {}

  // With a group, what the rule matches is spared from `on default`.
  void trace(const Rule& rule, std::optional<std::size_t> group);

  [[nodiscard]] bool testsName() const { return testsName_; }
  [[nodiscard]] const CodeWriter& code() const { return out_; }

  // Those that the rule looks at; each can be the `file` of another tracer.
  [[nodiscard]] const std::vector<const void*>& paths() const { return paths_; }

 private:
  struct Body {
    Type type;
    std::optional<MoveValue> result;
    std::string returned;  // inside a loop: the variable for where the body has returned
    std::string answer;    // of a bool: the variable for where it has returned true
  };

  // In move_statements.cc. Those on statements return where the next one is reached.
  Truth match(const Step& step);
  Truth match(const Alternative& alternative);
  MoveValue follow(const Statement& body, const Type& type, const Truth& reached);
  Truth run(const Statement& statement, const Truth& reached);
  Truth runIf(const Statement& statement, const Truth& reached);
  Truth runLoop(const Statement& loop, const Truth& reached);
  void runReturn(const Statement& statement, const Truth& reached);
  void assign(const Variable& variable, const MoveValue& value, const Truth& reached);

  // In move_expressions.cc.
  MoveValue evaluate(const Expr& expression, const Truth& reached);
  MoveValue read(const Variable& variable);
  MoveValue pathAt(const void* origin);
  MoveValue choose(const Expr& choice, const Truth& reached);
  MoveValue call(const Expr& call, const Truth& reached);
  MoveValue callFunction(const Expr& call, const std::vector<MoveValue>& operands,
                         const Truth& reached);
  void act(const Expr& call, const std::vector<MoveValue>& operands, const Truth& reached);
  MoveValue compute(const Expr& call, const std::vector<MoveValue>& operands, const Truth& reached);
  Truth test(const Expr& call, const std::vector<MoveValue>& operands, const Truth& reached);

  Truth hold(const Truth& truth);  // in a variable, so that its code is not repeated
  std::string declare(const Truth& first);
  void restrict(const Truth& when, bool acts);
  void restrictEitherWay(const Truth& condition, const Truth& reached);
  void remember(const Truth& when);

  ExpressionEmitter* expressions_;
  const void* file_;
  std::string judgesWrites_;
  bool decides_;
  CodeWriter out_{3};

  std::map<const Variable*, MoveValue> values_;
  std::map<const Variable*, const void*> origins_;  // of events' parameters
  std::vector<const void*> paths_;
  Body* body_ = nullptr;
  int loopDepth_ = 0;
  int variableCount_ = 0;
  int workLeft_ = 100'000;  // functions can call one another, doubling it each time
  int nesting_ = 0;
  bool isSequence_ = false;
  bool isNegated_ = false;
  bool testsName_ = false;
  bool testsStoredName_ = false;
};

}  // namespace chaperone::specc
