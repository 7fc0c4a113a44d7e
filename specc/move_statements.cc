// MoveTracer on patterns and statements.

#include <fmt/format.h>

#include <utility>

#include "specc/builtins.h"
#include "specc/move_tracer.h"

namespace chaperone::specc {

using Form = Statement::Form;

void MoveTracer::trace(const Rule& rule, std::optional<std::size_t> group) {
  isSequence_ = rule.isSequence();
  Truth reached = Truth::always();
  for (const Step& step : rule.steps) {
    isNegated_ = step.isNegated;
    const Truth matches = match(step);
    if (isSequence_) {
      restrict(step.isNegated ? !matches : matches, false);
    } else {
      reached = matches;
    }
  }
  isNegated_ = false;
  if (rule.when != nullptr) {
    reached = hold(reached & evaluate(*rule.when, reached).truth);
  }
  if (group && !reached.isPlain()) {
    out_.line(fmt::format("move.allows({}, {}, {});", *group, reached.code(), judgesWrites_));
  }
  follow(*rule.body, {Kind::Void}, reached);
  if (workLeft_ < 0 && file_ != nullptr) {
    testsName_ = true;
    restrict(Truth("Shift::anything()"), false);
  }
}

// Which call it is counts only as far as the alternatives differ in what they make of the name.
Truth MoveTracer::match(const Step& step) {
  Truth any = Truth::never();
  for (const Alternative& alternative : step.alternatives) {
    const Truth one = match(alternative);
    any = hold(any | (step.alternatives.size() > 1 ? Truth::unknown() & one : one));
  }
  return any.isPlain() ? Truth::always() : any;
}

Truth MoveTracer::match(const Alternative& alternative) {
  Truth matches = Truth::always();
  if (const Event* event = alternative.event) {
    for (const Variable* parameter : event->parameters) {
      origins_.erase(parameter);
      values_.erase(parameter);
    }
    for (const Binding& binding : alternative.bindings) {
      const auto outer = origins_.find(binding.variable);
      origins_[event->parameters[binding.from]] =
          outer != origins_.end() ? outer->second : binding.variable;
    }
    matches = match(event->step);
    for (const Binding& binding : alternative.bindings) {
      if (values_.contains(event->parameters[binding.from])) {
        values_[binding.variable] = MoveValue::blurredFile();
      }
    }
  }
  for (const Computed& computed : alternative.computed) {
    const MoveValue value = evaluate(*computed.value, matches);
    // One that is a whole path takes its own turn as the file.
    if (value.dependsOnName() &&
        (value.part != MoveValue::Part::Whole || !computed.variable->type.is(Kind::Path))) {
      values_[computed.variable] = MoveValue::blurredFile();
    }
  }
  for (const Expr* condition : alternative.conditions) {
    matches = hold(matches & evaluate(*condition, matches).truth);
  }
  return matches;
}

MoveValue MoveTracer::follow(const Statement& body, const Type& type, const Truth& reached) {
  const bool isOneReturn =
      body.body.size() == 1 && body.body[0]->form == Form::Return && body.body[0]->value != nullptr;
  if (isOneReturn) {
    return evaluate(*body.body[0]->value, reached);
  }
  Body own{.type = type, .answer = type.is(Kind::Bool) ? declare(Truth::never()) : ""};
  Body* const outer = std::exchange(body_, &own);
  const int outerLoops = std::exchange(loopDepth_, 0);
  run(body, reached);
  loopDepth_ = outerLoops;
  body_ = outer;
  return type.is(Kind::Bool) ? MoveValue::of(Truth(own.answer)) : own.result.value_or(MoveValue{});
}

Truth MoveTracer::run(const Statement& statement, const Truth& reached) {
  switch (statement.form) {
    case Form::Block: {
      Truth next = reached;
      for (const Statement* inner : statement.body) {
        next = run(*inner, next);
      }
      return next;
    }
    case Form::If:
      return runIf(statement, reached);
    case Form::For:
      return runLoop(statement, reached);
    case Form::Return:
      runReturn(statement, reached);
      return Truth::never();
    case Form::Break:
      restrictEitherWay(reached, Truth::always());  // it decides about all the later turns
      return Truth::never();
    case Form::Continue:
      return Truth::never();
    case Form::Let: {
      const Variable& variable = *statement.variable;
      MoveValue value = variable.initial != nullptr ? evaluate(*variable.initial, reached)
                                                    : MoveValue::of(Truth::never());
      values_[&variable] = variable.type.is(Kind::Bool) ? MoveValue::of(Truth(declare(value.truth)))
                                                        : std::move(value);
      break;
    }
    case Form::Assign:
      assign(*statement.target->variable, evaluate(*statement.value, reached), reached);
      break;
    case Form::Do:
      evaluate(*statement.value, reached);
      break;
  }
  return reached;
}

Truth MoveTracer::runIf(const Statement& statement, const Truth& reached) {
  const Truth condition = hold(evaluate(*statement.value, reached).truth);
  const Truth ifSo = hold(reached & condition);
  const Truth ifNot = hold(reached & !condition);
  const Truth afterSo = run(*statement.body[0], ifSo);
  const Truth afterNot = statement.body.size() == 2 ? run(*statement.body[1], ifNot) : ifNot;
  return afterSo == ifSo && afterNot == ifNot ? reached : hold(afterSo | afterNot);
}

Truth MoveTracer::runLoop(const Statement& loop, const Truth& reached) {
  const MoveValue items = evaluate(*loop.value, reached);
  const std::string outer = std::exchange(body_->returned, declare(Truth::never()));
  const Truth returned(body_->returned);
  const bool isKnown = items.form == MoveValue::Form::Known && items.codes.size() == 1 &&
                       loop.variable->type.isScalar();
  if (isKnown) {
    const std::string item = fmt::format("item{}", ++variableCount_);
    out_.open(fmt::format("for (const Item& {} : {})", item, items.codes.front()));
    MoveValue& value = values_[loop.variable] = items;
    value.codes = {fmt::format("{}.as<{}>()", item, cppType(loop.variable->type))};
  } else {
    values_[loop.variable] = items.forgotten();
  }
  ++loopDepth_;
  run(*loop.body[0], hold(reached & !returned & (isKnown ? Truth::always() : Truth::unknown())));
  --loopDepth_;
  if (isKnown) {
    out_.close();
  }
  body_->returned = outer;
  if (!outer.empty()) {
    out_.line(fmt::format("{0} = {0} | {1};", outer, returned.code()));
  }
  return hold(reached & !returned);
}

void MoveTracer::runReturn(const Statement& statement, const Truth& reached) {
  if (statement.value != nullptr) {
    const MoveValue value = evaluate(*statement.value, reached);
    if (body_->type.is(Kind::Bool)) {
      out_.line(fmt::format("{0} = {0} | {1};", body_->answer, (reached & value.truth).code()));
    } else {
      restrictEitherWay(reached, Truth::always());
      const MoveValue lasting = loopDepth_ > 0 ? value.forgotten() : value;
      body_->result = body_->result ? eitherOf(*body_->result, lasting, body_->type) : lasting;
    }
  }
  if (!body_->returned.empty()) {
    out_.line(fmt::format("{0} = {0} | {1};", body_->returned, reached.code()));
  }
}

void MoveTracer::assign(const Variable& variable, const MoveValue& value, const Truth& reached) {
  if (variable.storage != Variable::Storage::Local) {
    restrict(reached, false);
    restrictEitherWay(value.truth, reached);
    if (value.dependsOnName()) {
      remember(reached);
    }
    return;
  }
  MoveValue& held = values_[&variable];
  if (variable.type.is(Kind::Bool)) {
    out_.line(fmt::format("{} = {};", held.truth.code(),
                          ((reached & value.truth) | (held.truth & !reached)).code()));
    return;
  }
  restrictEitherWay(reached, Truth::always());
  held = eitherOf(held, loopDepth_ > 0 ? value.forgotten() : value, variable.type);
}

Truth MoveTracer::hold(const Truth& truth) {
  if (truth.isPlain() || truth.code().find('(') == std::string::npos) {
    return truth;
  }
  return Truth(declare(truth));
}

std::string MoveTracer::declare(const Truth& first) {
  std::string name = fmt::format("shift{}", ++variableCount_);
  out_.line(fmt::format("Shift {} = {};", name, first.code()));
  return name;
}

void MoveTracer::restrict(const Truth& when, bool acts) {
  // A name that is free is in no set yet, and a file that is written under it would come to be.
  const std::string writes = judgesWrites_ + (testsStoredName_ ? " && move.replaces" : "");
  if (!when.isPlain()) {
    out_.line(fmt::format("move.restricts({}, {});", when.code(), acts ? writes : "false"));
  }
}

// For a condition that picks a value, of which we cannot tell which is the stricter.
void MoveTracer::restrictEitherWay(const Truth& condition, const Truth& reached) {
  if (!condition.isPlain()) {
    restrict(reached & condition, false);
    restrict(reached & !condition, false);
  }
}

void MoveTracer::remember(const Truth& when) {
  if (decides_) {
    testsName_ = true;
    out_.line(fmt::format("move.remembers({});", when.code()));
  }
}

}  // namespace chaperone::specc
