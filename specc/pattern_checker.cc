#include "specc/pattern_checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "specc/bounds.h"
#include "specc/builtins.h"
#include "specc/expression_checker.h"
#include "specc/moments.h"
#include "specc/name_advice.h"

namespace chaperone::specc {
namespace {

using Form = Pattern::Form;
using Variables = std::vector<Variable*>;
using Names = std::set<std::string>;

bool has(const Variables& variables, const Variable* variable) {
  return std::ranges::find(variables, variable) != variables.end();
}

bool looksLikeConstant(std::string_view name) {
  return name.size() > 2 &&
         std::ranges::none_of(name, [](char letter) { return std::islower(letter) != 0; });
}

// Such as `pid`.
bool isCallerProperty(std::string_view name) {
  return std::ranges::any_of(findBuiltins(name), [](const Builtin& builtin) {
    return builtin.parameters.empty() && !builtin.takesMessage && !builtin.result.is(Kind::Void);
  });
}

// An event's parameter may be declared with another type than the argument has.
std::optional<View> findView(const Type& from, const Type& to, std::optional<Sys> call) {
  const bool isSymlink = call == Sys::symlink || call == Sys::symlinkat;
  if (from == to || from.is(Kind::Invalid) || to.is(Kind::Invalid)) {
    return View::Same;
  }
  if (to.is(Kind::SockAddr) && (from.is(Kind::Message) || from.is(Kind::Integer))) {
    return from.is(Kind::Message) ? View::Peer : View::LocalAddress;
  }
  if (to.is(Kind::Path) && (from.is(Kind::SockAddr) || from.is(Kind::Integer))) {
    return from.is(Kind::SockAddr) ? View::SocketPath : View::DescriptorPath;
  }
  if (to.is(Kind::Path) && from.is(Kind::CharPtr) && isSymlink) {
    return View::LinkTarget;
  }
  return std::nullopt;
}

class PatternChecker {
 public:
  explicit PatternChecker(Frame& frame) : frame_(&frame) {}

  void expect(const Variables& parameters) {
    for (Variable* parameter : parameters) {
      if (findParameter(parameter->name.text) != nullptr) {
        frame_->error(parameter->name.where, "two parameters have this name");
      }
      parameter->storage = Variable::Storage::Bound;
      parameter->type = parameter->declaredType.value_or(Type{Kind::Void});
      if (parameter->type.is(Kind::Int)) {
        parameter->type = {Kind::Integer};
      } else if (parameter->declaredType && !parameter->type.isArgument() &&
                 !parameter->type.is(Kind::Invalid)) {
        frame_->error(parameter->name.where,
                      "an event's parameter is an argument of the call, such "
                      "as a Path, an Integer or a CharPtr");
        parameter->type = {};
      }
      parameters_.push_back(parameter);
      giveSlot(*parameter);
    }
  }

  Step checkStep(Pattern& pattern) {
    const Variables before = frame_->locals;
    frame_->reads.clear();
    Step step{.alternatives = flatten(pattern)};
    std::ranges::copy_if(frame_->reads, std::back_inserter(step.inputs),
                         [&](const Variable* read) { return has(before, read); });
    std::ranges::copy_if(frame_->locals, std::back_inserter(step.outputs),
                         [&](const Variable* local) { return !has(before, local); });
    return step;
  }

  void checkSequence(Pattern& pattern, std::vector<Step>& steps) {
    const Variables before = frame_->locals;
    if (pattern.form == Form::Either) {
      checkBranches(pattern, [&](Pattern& part) { checkSequence(part, steps); });
    } else if (pattern.form == Form::Then || pattern.form == Form::Repeat) {
      for (Pattern* part : pattern.parts) {
        checkSequence(*part, steps);
      }
    } else {
      if (steps.size() == kMaxSequenceSteps) {
        frame_->checker->diagnostics().fatal(
            pattern.where, fmt::format("this sequence's automaton is too large; the limit is {} "
                                       "events, so name some of them together with 'event'",
                                       kMaxSequenceSteps));
      }
      const bool isNegated = pattern.form == Form::Not;
      pattern.step = static_cast<int>(steps.size());
      steps.push_back(checkStep(isNegated ? *pattern.parts[0] : pattern));
      if (isNegated) {
        steps.back().isNegated = true;
        steps.back().outputs.clear();
      }
    }
    if (pattern.form == Form::Repeat || pattern.form == Form::Not) {
      keepOnly(before);
    }
  }

 private:
  std::vector<Alternative> flatten(Pattern& pattern) {
    std::vector<Alternative> alternatives;
    switch (pattern.form) {
      case Form::Call:
        return {checkCall(pattern)};
      case Form::Any:
        return {{pattern.where}};
      case Form::Where:
        alternatives = flatten(*pattern.parts[0]);
        pattern.condition = checkCondition(*frame_, pattern.condition);
        for (Alternative& alternative : alternatives) {
          alternative.conditions.push_back(pattern.condition);
        }
        break;
      case Form::Let:
      case Form::For: {
        alternatives = flatten(*pattern.parts[0]);
        Variable& variable = checkComputed(pattern);
        for (Alternative& alternative : alternatives) {
          alternative.computed.push_back({&variable, pattern.condition, pattern.form == Form::For,
                                          alternative.conditions.size()});
        }
        break;
      }
      case Form::Either:
        checkBranches(pattern, [&](Pattern& part) {
          std::ranges::move(flatten(part), std::back_inserter(alternatives));
        });
        break;
      default:
        frame_->error(pattern.where,
                      "this must match one call; ';', '*' and '!' join the steps of 'on sequence'");
        checkBranches(pattern, [&](Pattern& part) { flatten(part); });
    }
    return alternatives;
  }

  // A pattern's variables are arguments, so an int becomes an Integer and a string a CharPtr.
  Type checkComputedValue(Pattern& clause) {
    const Effects outer = std::exchange(frame_->allowed, CallsHelper);
    frame_->place = "a pattern";
    Expr*& value = clause.condition;
    value = checkExpression(*frame_, value);
    frame_->allowed = outer;
    const Type type = value->type;
    if (clause.form == Form::For) {
      if (type.is(Kind::Paths) || type.is(Kind::Path)) {
        value = makeCall(*frame_, value->where, " items", {value});
        return value->type;
      }
    } else if (type.is(Kind::Int) || type.is(Kind::String)) {
      value = makeCall(*frame_, value->where, " fixed", {value});
      return value->type;
    } else if (type.isArgument()) {
      return type;
    }
    if (!type.is(Kind::Invalid)) {
      frame_->error(value->where,
                    clause.form == Form::For
                        ? "in a pattern, 'for' goes over a list of files or a Path's steps"
                        : "in a pattern, 'let' takes an int, a string or an argument");
    }
    return {};
  }

  Variable& checkComputed(Pattern& clause) {
    const Type type = checkComputedValue(clause);
    const Name& name = clause.name;
    if (frame_->findLocal(name.text) != nullptr) {
      frame_->error(name.where, fmt::format("'{}' is bound already", name.text));
    }
    Variable* variable = findParameter(name.text);
    if (variable == nullptr) {
      variable = &variableFor(name, type);
    } else if (variable->type.is(Kind::Void)) {
      variable->type = type;
    } else if (findView(type, variable->type, {}) != View::Same) {
      frame_->error(name.where, fmt::format("'{}' is declared as {}, but this value is {}",
                                            name.text, variable->type.name(), type.name()));
    }
    frame_->locals.push_back(variable);
    return *variable;
  }

  template <class Check>
  void checkBranches(Pattern& pattern, Check check) {
    const Variables before = frame_->locals;
    const Names boundBefore = boundEarlier_;
    Names boundOnAnyWay;
    std::optional<Variables> common;
    for (Pattern* part : pattern.parts) {
      frame_->locals = before;
      boundEarlier_ = boundBefore;
      check(*part);
      boundOnAnyWay.merge(boundEarlier_);
      if (common) {
        std::erase_if(*common, [&](const Variable* one) { return !has(frame_->locals, one); });
      } else {
        common = frame_->locals;
      }
    }
    boundEarlier_ = std::move(boundOnAnyWay);
    keepOnly(*common);
  }

  void keepOnly(const Variables& variables) {
    frame_->locals = variables;
    frame_->hidden = bound_;
  }

  Alternative checkCall(Pattern& pattern) {
    const Name& name = pattern.name;
    Alternative alternative{.where = name.where, .event = frame_->scope->find<Event>(name.text)};
    std::vector<Type> types;
    bool isKnown = true;
    if (Event* event = alternative.event) {
      isKnown = frame_->checker->require(*event, name.where);
      frame_->height = std::max(frame_->height, event->height);
      frame_->state.add(event->state);
      for (const Variable* parameter : event->parameters) {
        types.push_back(parameter->type);
      }
    } else if (const std::optional<Sys> call = findCall(name.text)) {
      alternative.call = call;
      std::ranges::transform(callInfo(*call).args, std::back_inserter(types), typeOf);
    } else if (const auto* moment = std::ranges::find(kMoments, name.text, &Moment::name);
               moment != kMoments.end()) {
      alternative.moment = moment;
      for (const Kind kind : std::span(moment->arguments).first(moment->argumentCount)) {
        types.push_back({kind});
      }
    } else {
      frame_->error(name.where, explainUnknownEvent(*frame_, name.text));
      isKnown = false;
    }
    if (!isKnown) {
      types.clear();
    } else if (pattern.arguments.size() > types.size()) {
      frame_->error(pattern.arguments[types.size()]->where,
                    fmt::format("'{}' has only {} arguments", name.text, types.size()));
    }
    types.resize(pattern.arguments.size());
    for (std::size_t i = 0; i < types.size(); ++i) {
      checkArgument(alternative, pattern.arguments[i], i, types[i]);
    }
    return alternative;
  }

  void checkArgument(Alternative& alternative, Expr* argument, std::size_t index,
                     const Type& type) {
    const std::string& name = argument->text;
    const bool isName = argument->form == Expr::Form::Name;
    if (isName && name == "_") {
      return;
    }
    if (isName && frame_->findLocal(name) == nullptr) {
      if (Variable* parameter = findParameter(name)) {
        bindParameter(alternative, *parameter, *argument, index, type);
        return;
      }
      // A misspelt constant must not quietly match everything.
      if (frame_->scope->find<Variable>(name) == nullptr && !looksLikeConstant(name) &&
          !findConstant(name)) {
        noteNewVariable(*argument);
        Variable& variable = variableFor({name, argument->where}, type);
        alternative.bindings.push_back({&variable, index});
        frame_->locals.push_back(&variable);
        return;
      }
    }
    Program& program = frame_->checker->program();
    Variable& actual =
        program.variables.emplace_back(Variable{.name = {fmt::format("{}", index), argument->where},
                                                .storage = Variable::Storage::Bound,
                                                .type = type,
                                                .isUsed = true});
    alternative.bindings.push_back({&actual, index});
    Expr& read = program.expressions.emplace_back(Expr{.form = Expr::Form::Name,
                                                       .where = argument->where,
                                                       .type = type,
                                                       .isChecked = true,
                                                       .variable = &actual});
    alternative.conditions.push_back(checkCondition(
        *frame_, &program.expressions.emplace_back(
                     Expr{Expr::Form::Call, argument->where, "==", 0, {&read, argument}})));
  }

  // Either way it looks like a comparison, and matches every value.
  void noteNewVariable(const Expr& name) {
    Diagnostics& diagnostics = frame_->checker->diagnostics();
    if (!boundEarlier_.insert(name.text).second) {
      diagnostics.warning(
          name.where, fmt::format("'{}' matches any value here: the earlier one does not last "
                                  "beyond its '||', '*' or '!'; bind it on every way, or rename it",
                                  name.text));
    } else if (isCallerProperty(name.text)) {
      diagnostics.warning(name.where,
                          fmt::format("'{0}' matches any value here, and hides the caller's {0}; "
                                      "rename it, or write {0}() to compare with that",
                                      name.text));
    }
  }

  void bindParameter(Alternative& alternative, Variable& parameter, const Expr& argument,
                     std::size_t index, const Type& type) {
    if (parameter.type.is(Kind::Void)) {
      parameter.type = type;
    }
    std::optional<View> view = findView(type, parameter.type, alternative.call);
    if (view && *view != View::Same && type.is(Kind::Integer) && alternative.call &&
        callInfo(*alternative.call).args[index].meaning != IntMeaning::Descriptor) {
      view.reset();
    }
    if (!view) {
      frame_->error(argument.where, fmt::format("'{}' is declared as {}, but this argument is {}",
                                                argument.text, parameter.type.name(), type.name()));
    }
    alternative.bindings.push_back({&parameter, index, view.value_or(View::Same)});
    frame_->locals.push_back(&parameter);
  }

  [[nodiscard]] Variable* findParameter(std::string_view name) const {
    const auto found = std::ranges::find_if(
        parameters_, [&](const Variable* parameter) { return parameter->name.text == name; });
    return found == parameters_.end() ? nullptr : *found;
  }

  // The sides of `||` share a variable if they agree on its name and type.
  Variable& variableFor(Name name, const Type& type) {
    const auto found = std::ranges::find_if(bound_, [&](const Variable* variable) {
      return variable->name.text == name.text &&
             (variable->type == type || type.is(Kind::Invalid) || variable->type.is(Kind::Invalid));
    });
    if (found != bound_.end()) {
      return **found;
    }
    Variable& variable = frame_->checker->program().variables.emplace_back(
        Variable{.name = std::move(name), .storage = Variable::Storage::Bound, .type = type});
    giveSlot(variable);
    return variable;
  }

  void giveSlot(Variable& variable) {
    if (bound_.size() == kMaxVariables) {
      frame_->checker->diagnostics().fatal(
          variable.name.where,
          fmt::format("too many variables in one pattern; the limit is {}", kMaxVariables));
    }
    variable.slot = static_cast<int>(bound_.size());
    bound_.push_back(&variable);
  }

  Frame* frame_;
  Variables parameters_;
  Variables bound_;
  Names boundEarlier_;  // on some way to the place that is being checked
};

bool canBeEmpty(const Pattern& pattern) {
  const auto isEmpty = [](const Pattern* part) { return canBeEmpty(*part); };
  return pattern.form == Form::Repeat ||
         (pattern.form == Form::Then && std::ranges::all_of(pattern.parts, isEmpty)) ||
         (pattern.form == Form::Either && std::ranges::any_of(pattern.parts, isEmpty));
}

}  // namespace

void checkEventPattern(Frame& frame, Event& event) {
  PatternChecker checker(frame);
  checker.expect(event.parameters);
  event.step = checker.checkStep(*event.pattern);
  for (Variable* parameter : event.parameters) {
    if (!has(event.step.outputs, parameter)) {
      frame.error(parameter->name.where,
                  fmt::format("'{}' must be bound by every alternative", parameter->name.text));
      parameter->type = {};
    }
  }
  event.step.outputs = event.parameters;
}

void checkRulePattern(Frame& frame, Rule& rule) {
  PatternChecker checker(frame);
  if (rule.isSequence()) {
    checker.checkSequence(*rule.pattern, rule.steps);
    if (canBeEmpty(*rule.pattern)) {
      frame.checker->diagnostics().warning(
          rule.pattern->where,
          "this sequence could be empty; it acts only where it has a last event");
    }
  } else {
    rule.steps.push_back(checker.checkStep(*rule.pattern));
  }
}

}  // namespace chaperone::specc
