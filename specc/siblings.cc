#include "specc/siblings.h"

#include <fmt/format.h>

#include <bitset>
#include <ranges>

namespace chaperone::specc {
namespace {

using CallSet = std::bitset<kSysCount>;

// An empty rule only allows, and what it misses goes to `on default`.
bool hasEffect(const RulePlan& plan) { return !plan.rule->body->body.empty(); }

const Leaf* firstMention(const std::vector<RulePlan>& plans, std::int8_t family) {
  for (const RulePlan& plan : plans | std::views::filter(hasEffect)) {
    for (const Leaf& leaf : plan.leaves) {
      if (leaf.call && leaf.named.file == plan.rule->where.file &&
          callInfo(*leaf.call).family == family) {
        return &leaf;
      }
    }
  }
  return nullptr;
}

}  // namespace

void warnOfMissedSiblings(const std::vector<RulePlan>& plans, Diagnostics& diagnostics) {
  CallSet named;
  for (const RulePlan& plan : plans | std::views::filter(hasEffect)) {
    for (const Leaf& leaf : plan.leaves) {
      if (leaf.call) {
        named.set(static_cast<std::size_t>(*leaf.call));
      }
    }
  }
  for (std::int8_t index = 0; index < std::ssize(callFamilies()); ++index) {
    const CallFamily& family = callFamilies()[static_cast<std::uint8_t>(index)];
    std::string missed;
    for (const CallInfo& call : callTable()) {
      if (call.family == index && !call.doesPartOfJob &&
          !named[static_cast<std::size_t>(call.id)]) {
        missed += fmt::format("{}'{}'", missed.empty() ? "" : ", ", call.name);
      }
    }
    if (const Leaf* leaf = missed.empty() ? nullptr : firstMention(plans, index)) {
      diagnostics.warning(
          leaf->named,
          fmt::format("a program can do what '{}' does with {}, which no rule names{}",
                      callInfo(*leaf->call).name, missed,
                      family.event.empty() ? "" : fmt::format("; '{}' covers them", family.event)));
    }
  }
}

}  // namespace chaperone::specc
