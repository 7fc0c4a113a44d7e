// MoveTracer on expressions.

#include <fmt/format.h>

#include <algorithm>

#include "specc/bounds.h"
#include "specc/builtins.h"
#include "specc/move_tracer.h"

namespace chaperone::specc {
namespace {

using Form = MoveValue::Form;
using Reach = MoveValue::Reach;
using Storage = Variable::Storage;

constexpr char kExecutable{};  // the origin of `executable`

bool isPath(const Type& type) { return type.is(Kind::Path) || type.is(Kind::SockAddr); }

// A comparison with "127.0.0.1:80", "*:53" or "@bus" is none with a file's name.
bool isAboutNetwork(const Expr& test) {
  const auto isAddress = [](const Expr* one) { return one->type.is(Kind::SockAddr); };
  return std::ranges::any_of(test.operands, isAddress) &&
         std::ranges::any_of(test.operands, [](const Expr* one) {
           return one->form == Expr::Form::String && one->text.find('/') == std::string::npos &&
                  (one->text.starts_with('@') || one->text.find(':') != std::string::npos);
         });
}

}  // namespace

MoveValue MoveTracer::evaluate(const Expr& expression, const Truth& reached) {
  if (--workLeft_ < 0) {
    return {};
  }
  if (expression.form == Expr::Form::Bool) {
    return MoveValue::of(expression.number != 0 ? Truth::always() : Truth::never());
  }
  if (isFixedAtStart(expression)) {
    const std::string code = expressions_->emit(expression, Use::Text);
    if (expression.type.is(Kind::Bool)) {
      return MoveValue::of(Truth(fmt::format("Shift({0}, {0})", code)));
    }
    MoveValue value{Form::Known, {code}};
    if (expression.type.is(Kind::String) || expression.type.key == Kind::String) {
      value.pins = {expression.form == Expr::Form::String ? code + 'v' : code};
    }
    return value;
  }
  if (expression.form == Expr::Form::Name) {
    return read(*expression.variable);
  }
  return expression.form == Expr::Form::Choice ? choose(expression, reached)
                                               : call(expression, reached);
}

MoveValue MoveTracer::read(const Variable& variable) {
  if (variable.storage >= Storage::State) {
    return {.form = Form::Known,
            .codes = {expressions_->nameOf(variable)},
            .reach = variable.storage == Storage::State ? Reach::OwnState : Reach::SharedState};
  }
  if (const auto known = values_.find(&variable); known != values_.end()) {
    const bool canChange = variable.storage == Storage::Local && variable.type.is(Kind::Bool);
    return canChange ? MoveValue::of(Truth(declare(known->second.truth))) : known->second;
  }
  const auto outer = origins_.find(&variable);
  const void* origin = outer != origins_.end() ? outer->second : &variable;
  return isPath(variable.type) ? pathAt(origin) : MoveValue{.origin = origin};
}

MoveValue MoveTracer::pathAt(const void* origin) {
  if (std::ranges::count(paths_, origin) == 0) {
    paths_.push_back(origin);
  }
  return origin == file_ ? MoveValue::ofFile() : MoveValue{.origin = origin, .isOtherPath = true};
}

MoveValue MoveTracer::choose(const Expr& choice, const Truth& reached) {
  const Truth condition = hold(evaluate(*choice.operands[0], reached).truth);
  const MoveValue ifSo = evaluate(*choice.operands[1], hold(reached & condition));
  const MoveValue ifNot = evaluate(*choice.operands[2], hold(reached & !condition));
  if (choice.type.is(Kind::Bool)) {
    return MoveValue::of(hold((condition & ifSo.truth) | (ifNot.truth & !condition)));
  }
  restrictEitherWay(condition, reached);
  return eitherOf(ifSo, ifNot, choice.type);
}

MoveValue MoveTracer::call(const Expr& call, const Truth& reached) {
  const Builtin* builtin = call.builtin;
  if (builtin != nullptr && (call.text == "!" || call.text == "&&" || call.text == "||")) {
    const Truth left = hold(evaluate(*call.operands[0], reached).truth);
    if (call.text == "!") {
      return MoveValue::of(!left);
    }
    const bool needsBoth = call.text == "&&";
    const Truth right =
        evaluate(*call.operands[1], hold(reached & (needsBoth ? left : !left))).truth;
    return MoveValue::of(needsBoth ? left & right : left | right);
  }
  // What a message says changes nothing.
  const bool skipsMessage =
      builtin != nullptr && builtin->takesMessage && builtin->result.is(Kind::Void);
  std::vector<MoveValue> operands;
  for (const Expr* operand : call.operands) {
    const bool isSkipped = skipsMessage && operands.size() >= builtin->parameters.size();
    operands.push_back(isSkipped ? MoveValue{} : evaluate(*operand, reached));
  }
  if (call.function != nullptr && call.function->body != nullptr) {
    return callFunction(call, operands, reached);
  }
  for (const MoveValue& operand : operands) {
    restrictEitherWay(operand.truth, reached);
  }
  if (call.type.is(Kind::Void) || (builtin != nullptr && builtin->effects != Pure)) {
    act(call, operands, reached);
    return {};
  }
  return compute(call, operands, reached);
}

MoveValue MoveTracer::callFunction(const Expr& call, const std::vector<MoveValue>& operands,
                                   const Truth& reached) {
  const Function& function = *call.function;
  const bool getsName = std::ranges::any_of(operands, [](const MoveValue& operand) {
    return operand.dependsOnName() || !operand.truth.isPlain();
  });
  if (!getsName && !function.usesPaths) {
    if ((function.effects & (Acts | WritesState | CallsHelper)) != 0) {
      restrict(reached, (function.effects & Acts) != 0);
    }
    if (function.effects != Pure || call.type.is(Kind::Void) || call.type.is(Kind::Bool)) {
      return {};
    }
    MoveValue result = applyCall(call, operands, *expressions_);
    result.reach = function.state.read.empty() ? result.reach : Reach::OwnState;
    return result;
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    values_[function.parameters[i]] = operands[i];
  }
  nesting_ += function.nesting;
  workLeft_ = nesting_ > kMaxNesting * 2 ? -1 : workLeft_;
  MoveValue result = follow(*function.body, function.result, reached);
  nesting_ -= function.nesting;
  return result;
}

void MoveTracer::act(const Expr& call, const std::vector<MoveValue>& operands,
                     const Truth& reached) {
  const Builtin* builtin = call.builtin;
  if (builtin != nullptr && builtin->changesFirst) {
    const bool storesName = std::ranges::any_of(operands, &MoveValue::dependsOnName);
    assign(*call.operands[0]->variable, storesName ? MoveValue::blurredFile() : MoveValue{},
           reached);
  } else if (builtin != nullptr && call.text == "skipAfter") {
    restrict(!reached, false);
  } else if (builtin == nullptr || (builtin->effects & (Acts | WritesState)) != 0) {
    restrict(reached, builtin == nullptr || (builtin->effects & Acts) != 0);
  }
}

MoveValue MoveTracer::compute(const Expr& call, const std::vector<MoveValue>& operands,
                              const Truth& reached) {
  if (call.builtin != nullptr) {
    const Type first = call.operands.empty() ? Type{} : call.operands[0]->type;
    const bool isSameFile = call.text == "entry" || call.text == "walk" || call.text == "path";
    // The facts of the file go with it, unlike those of its directory or of a file beside it.
    const bool isOfNeighbour = !operands.empty() && operands[0].form == Form::Named &&
                               operands[0].part != MoveValue::Part::Whole;
    if ((call.builtin->isFact && !isOfNeighbour) || isAboutNetwork(call) ||
        (first.is(Kind::SockAddr) && call.text == "size")) {
      return {};
    }
    if (call.text == "executable") {
      const MoveValue own = pathAt(&kExecutable);
      return own.dependsOnName() ? own
                                 : MoveValue{.form = Form::Known,
                                             .codes = {call.builtin->code},
                                             .reach = Reach::OwnState};
    }
    if (call.text == " int") {
      return {.origin = operands[0].origin};
    }
    if (isSameFile && isPath(first)) {
      return operands[0];
    }
    if (call.text == "path" && first.value().is(Kind::Int)) {
      return pathAt(operands[0].origin != nullptr ? operands[0].origin
                                                  : static_cast<const void*>(&call));
    }
  }
  if (!call.type.is(Kind::Bool)) {
    return applyCall(call, operands, *expressions_);
  }
  return std::ranges::any_of(operands, &MoveValue::dependsOnName)
             ? MoveValue::of(test(call, operands, reached))
             : MoveValue{};
}

Truth MoveTracer::test(const Expr& call, const std::vector<MoveValue>& operands,
                       const Truth& reached) {
  const MoveValue result = applyCall(call, operands, *expressions_);
  // How two paths of one call relate is no rule about either, and a negated step only ends a match.
  if (result.isOtherPath && (!isSequence_ || isNegated_)) {
    return Truth::unknown();
  }
  const bool isStored = result.reach != Reach::Fixed;
  if (isStored && !decides_) {
    return Truth::unknown();
  }
  testsName_ = true;
  testsStoredName_ = testsStoredName_ ||
                     (isStored && !call.operands.empty() && call.operands[0]->type.isContainer());
  if (result.reach == Reach::OwnState) {
    expressions_->traits.insert("TestsOwnState");
  }
  const bool isPinned =
      result.form == Form::Named && (result.part == MoveValue::Part::LastComponent ||
                                     pinsOperands(call, operands, *expressions_));
  if (!isPinned) {
    expressions_->traits.insert("TestsAnyName");
  }
  if (result.isOtherPath && (call.text == "==" || call.text == "!=") &&
      call.operands[0]->type.is(Kind::Path) &&
      std::ranges::count(operands, MoveValue::Part::Whole, &MoveValue::part) == 1) {
    const Truth isKept("move.isKept()");
    return hold(call.text == "==" ? isKept : !isKept);
  }
  return hold(
      truthOfTest(result, reached, !isPinned || result.part == MoveValue::Part::LastComponent));
}

}  // namespace chaperone::specc
