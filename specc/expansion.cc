#include "specc/expansion.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "specc/bounds.h"

namespace chaperone::specc {
namespace {

void narrow(Leaf& leaf, const Expr& condition) {
  Registers registers;
  for (const auto& [variable, place] : leaf.places) {
    if (!place.isViewed) {
      registers[variable] = place.arg;
    }
  }
  leaf.tests = both(leaf.tests, pushDown(condition, registers));
  leaf.isUnconditional = false;
}

}  // namespace

std::vector<Leaf> Expander::expand(const Alternative& alternative) {
  const Event* event = alternative.event;
  if (event != nullptr && !events_.contains(event)) {
    events_[event] = expand(event->step);
  }
  std::vector<Leaf> leaves;
  if (event != nullptr) {
    leaves = events_[event];
  } else {
    leaves.push_back({.call = alternative.call,
                      .named = alternative.where,
                      .tests = always(),
                      .moment = alternative.moment});
  }
  for (Leaf& leaf : leaves) {
    const auto inner = std::exchange(leaf.places, {});
    for (const Binding& binding : alternative.bindings) {
      Leaf::Place place = event != nullptr
                              ? inner.at(event->parameters[binding.from])
                              : Leaf::Place{static_cast<std::uint8_t>(binding.from), false};
      place.isViewed = place.isViewed || binding.view != View::Same;
      leaf.places[binding.variable] = place;
      leaf.reads |= binding.variable->isUsed ? 1U << place.arg : 0U;
      leaf.isUnconditional = leaf.isUnconditional && binding.view != View::SocketPath;
    }
    for (const Computed& computed : alternative.computed) {
      leaf.places[computed.variable] = {kMaxArgs, true};
      leaf.reads |= 1U << kMaxArgs;
      leaf.isUnconditional = leaf.isUnconditional && !computed.isLoop;
    }
    for (const Expr* condition : alternative.conditions) {
      narrow(leaf, *condition);
    }
  }
  return leaves;
}

std::vector<Leaf> Expander::expand(const Step& step) {
  std::vector<Leaf> leaves;
  for (const Alternative& alternative : step.alternatives) {
    std::ranges::move(expand(alternative), std::back_inserter(leaves));
    if (leaves.size() > kMaxPatternCalls) {
      diagnostics_->fatal(alternative.where,
                          fmt::format("this pattern has too many alternatives once its events are "
                                      "written out; the limit is {}",
                                      kMaxPatternCalls));
    }
  }
  return leaves;
}

std::vector<Leaf> Expander::expand(const Rule& rule) {
  std::vector<Leaf> leaves = expand(rule.steps.front());
  if (rule.when != nullptr) {
    for (Leaf& leaf : leaves) {
      narrow(leaf, *rule.when);
    }
  }
  return leaves;
}

}  // namespace chaperone::specc
