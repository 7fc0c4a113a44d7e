#include "specc/statement_checker.h"

#include <fmt/format.h>

#include "specc/builtins.h"
#include "specc/expression_checker.h"

namespace chaperone::specc {
namespace {

using Form = Statement::Form;

class StatementChecker {
 public:
  StatementChecker(Frame& frame, const Type& result) : frame_(&frame), result_(result) {}

  // Its variables end with it.
  bool checkNested(Statement& statement) {
    const std::size_t outer = frame_->locals.size();
    const bool returns = check(statement);
    frame_->locals.resize(outer);
    return returns;
  }

 private:
  bool check(Statement& statement) {
    switch (statement.form) {
      case Form::Block:
        return checkBlock(statement);
      case Form::If:
        return checkIf(statement);
      case Form::Return:
        checkReturn(statement);
        return true;
      case Form::Let:
        checkLet(*statement.variable);
        break;
      case Form::Assign:
        checkAssignment(statement);
        break;
      case Form::For:
        checkFor(statement);
        break;
      case Form::Break:
      case Form::Continue:
        if (loops_ == 0) {
          frame_->error(statement.where, "this is not inside a 'for'");
        }
        break;
      case Form::Do:
        checkCallStatement(statement);
        break;
    }
    return false;
  }

  bool checkBlock(const Statement& block) {
    bool returns = false;
    for (Statement* inner : block.body) {
      returns = (inner->form == Form::Let ? check(*inner) : checkNested(*inner)) || returns;
    }
    return returns;
  }

  bool checkIf(Statement& statement) {
    statement.value = checkAs(*frame_, statement.value, {Kind::Bool});
    const bool thenReturns = checkNested(*statement.body[0]);
    return statement.body.size() == 2 && checkNested(*statement.body[1]) && thenReturns;
  }

  void checkReturn(Statement& statement) {
    if (result_.is(Kind::Void) != (statement.value == nullptr)) {
      frame_->error(statement.where, result_.is(Kind::Void)
                                         ? "nothing can be returned here; a function's result "
                                           "needs '-> TYPE', and a call's needs fake()"
                                         : fmt::format("expected to return {}", result_.name()));
    } else if (statement.value != nullptr) {
      statement.value = checkAs(*frame_, statement.value, result_);
    }
  }

  void checkLet(Variable& variable) {
    if (variable.declaredType) {
      variable.type = *variable.declaredType;
    } else {
      const Type type = checkExpression(*frame_, variable.initial)->type;
      variable.type = type.is(Kind::Integer) || type.is(Kind::CharPtr) ? type.value() : type;
    }
    if (variable.type.isContainer() && variable.type.key == Kind::Void) {
      frame_->error(variable.name.where,
                    "empty braces need a type, as in 'let set<int> name = {};'");
      variable.type = {};
    } else if (variable.initial != nullptr) {
      variable.initial = checkAs(*frame_, variable.initial, variable.type);
    } else if (variable.type.isArgument()) {
      frame_->error(variable.name.where, fmt::format("a {} needs a value", variable.type.name()));
    }
    declare(*frame_, variable);
  }

  void checkAssignment(Statement& statement) {
    Expr* target = statement.target;
    const bool isElement = target->form == Expr::Form::Call && target->text == "[]";
    if (!statement.op.empty()) {
      // Counting into a map starts from nothing.
      Expr* old =
          isElement ? makeCall(*frame_, target->where, " orZero", target->operands) : target;
      statement.value = makeCall(*frame_, statement.where, statement.op, {old, statement.value});
    }
    if (isElement) {
      statement.form = Form::Do;
      statement.value = makeCall(*frame_, target->where, " put",
                                 {target->operands[0], target->operands[1], statement.value});
      return;
    }
    checkChange(*frame_, *checkExpression(*frame_, target));
    statement.value =
        target->type.isArgument() && (target->variable == nullptr ||
                                      target->variable->storage != Variable::Storage::Local)
            ? checkExpression(*frame_, statement.value)
            : checkAs(*frame_, statement.value, target->type);
  }

  void checkFor(Statement& loop) {
    const Type type = checkExpression(*frame_, loop.value)->type;
    if ((type.isContainer() && type.key != Kind::Void) || type.is(Kind::StringArray) ||
        type.is(Kind::Path) || type.is(Kind::Paths)) {
      loop.value = makeCall(*frame_, loop.value->where, " items", {loop.value});
      loop.variable->type = loop.value->type;
    } else if (!type.is(Kind::Invalid)) {
      frame_->error(loop.value->where,
                    "'for' goes over a set, a map's keys, a StringArray or a Path's steps");
    }
    declare(*frame_, *loop.variable);
    ++loops_;
    checkNested(*loop.body[0]);
    --loops_;
  }

  void checkCallStatement(Statement& statement) {
    const Expr* call = statement.value = checkExpression(*frame_, statement.value);
    const bool acts =
        call->function != nullptr || (call->builtin != nullptr && call->builtin->effects != Pure);
    if (!acts && !call->type.is(Kind::Void) && !call->type.is(Kind::Invalid)) {
      frame_->error(statement.where, "this value is not used");
    }
  }

  Frame* frame_;
  Type result_;
  int loops_ = 0;
};

}  // namespace

void declare(Frame& frame, Variable& variable) {
  if (const Variable* other = frame.findLocal(variable.name.text)) {
    frame.error(variable.name.where, fmt::format("'{}' is already defined on line {}",
                                                 variable.name.text, other->name.where.line()));
  }
  frame.locals.push_back(&variable);
}

bool checkBody(Frame& frame, Statement& body, const Type& result) {
  return StatementChecker(frame, result).checkNested(body);
}

}  // namespace chaperone::specc
