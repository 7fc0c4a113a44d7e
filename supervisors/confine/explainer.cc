#include "explainer.h"

#include <algorithm>
#include <utility>

namespace confine {
namespace {

constexpr std::size_t kMostRoutine = 10;

std::string asOptions(const std::vector<Rule>& rules) {
  std::string options;
  for (const Rule& rule : rules) {
    options += " " + rule.asOption();
  }
  return options;
}

}  // namespace

void Explainer::add(const Denial& denial, const std::string& program) {
  advice_.add(denial, program);
  // One that has no remedy, such as a socket's family, is the likelier cause.
  if (denial.isHarmless && routine_.size() < (denial.remedy ? kMostRoutine / 2 : kMostRoutine)) {
    routine_.insert(denial.message);
  }
}

void Explainer::onCommandEnd(chaperone::RtIfc& runtime, const Sandbox& sandbox, bool hasFailed) {
  hasFailed_ = hasFailed;
  explain(runtime, sandbox);
}

void Explainer::onTreeEnd(chaperone::RtIfc& runtime, const Sandbox& sandbox, bool hasLostOutput) {
  if (advice_.size() > explained_) {
    explain(runtime, sandbox);
  }
  if (!hasSpoken_ && !hasLostOutput) {
    runtime.log("nothing that matters was denied");
  }
}

std::vector<Rule> Explainer::withoutRepeats(std::vector<Rule> rules) const {
  std::set<std::pair<Word, std::string>> seen;
  for (const Rule& rule : given_) {
    seen.emplace(rule.word, rule.value);
  }
  std::erase_if(rules,
                [&](const Rule& rule) { return !seen.emplace(rule.word, rule.value).second; });
  return rules;
}

void Explainer::explain(chaperone::RtIfc& runtime, const Sandbox& sandbox) {
  explained_ = advice_.size();
  const Advice::Result result =
      advice_.conclude(sandbox, {.rulesThatFellShort = hasFailed_ ? &given_ : nullptr});
  for (const std::string& message : result.unanswered) {
    runtime.log("no option is offered for this: {}", message);
  }
  std::vector<Rule> rules = withoutRepeats(result.rules);
  std::vector<Rule> silent = withoutRepeats(causes_.remedies(false));
  if (hasFailed_ && rules.empty() && silent.empty() && result.unanswered.empty()) {
    silent = withoutRepeats(causes_.remedies(true));
  }
  if (!silent.empty()) {
    runtime.log(
        "the command may have missed a variable or a file of your home; these bring them:{}",
        asOptions(silent));
  }
  if (hasFailed_) {
    std::ranges::copy(silent, std::back_inserter(rules));
    rules = withoutRepeats(std::move(rules));
  }
  if (!rules.empty()) {
    runtime.log("to allow what was denied, add:{}", asOptions(rules));
  } else if (hasFailed_ && result.unanswered.empty()) {
    explainWithoutRules(runtime);
  }
  hasSpoken_ |= hasFailed_ || explained_ > 0 || !silent.empty();
}

void Explainer::explainWithoutRules(chaperone::RtIfc& runtime) {
  for (const std::string& message : routine_) {
    runtime.log("most programs do without this, but it was denied: {}", message);
  }
  std::string names;
  for (const std::string& name : causes_.removedVariables()) {
    names += " " + name;
  }
  runtime.log("the command failed, and no denial shows why; it has a private home{}",
              names.empty() ? "" : ", and lacks these variables, which --env NAME keeps:" + names);
}

}  // namespace confine
