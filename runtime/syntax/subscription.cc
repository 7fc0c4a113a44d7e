#include "chaperone/subscription.h"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace chaperone {
namespace {

// True if `narrow` has every test of `wide`, so that it can hold only when `wide` does.
bool covers(const Condition& wide, const Condition& narrow) {
  return std::ranges::all_of(wide, [&narrow](const ArgTest& test) {
    return std::ranges::find(narrow, test) != narrow.end();
  });
}

bool anyCovers(std::span<const Condition> conditions, const Condition& narrow) {
  return std::ranges::any_of(conditions,
                             [&narrow](const Condition& wide) { return covers(wide, narrow); });
}

// Most subscriptions to everything are soon replaced.
void spellOut(std::vector<std::vector<Condition>>& calls) {
  calls.resize(callTable().size(), calls.size() == 1 ? calls.front() : std::vector<Condition>());
}

}  // namespace

bool ArgTest::holds(const ArgValues& args) const {
  const std::uint64_t bits = static_cast<std::uint64_t>(args.at(arg)) & mask;
  const auto number = static_cast<std::int64_t>(bits);
  switch (op) {
    case Compare::Equal:
      return number == value;
    case Compare::NotEqual:
      return number != value;
    case Compare::Less:
      return number < value;
    case Compare::NotLess:
      return number >= value;
    case Compare::Below:
      return bits < static_cast<std::uint64_t>(value);
    case Compare::NotBelow:
      break;
  }
  return bits >= static_cast<std::uint64_t>(value);
}

Subscription Subscription::everything() {
  Subscription all;
  all.calls_ = {{Condition{}}};
  return all;
}

void Subscription::add(Sys call, Condition condition) {
  if (anyCovers(conditions(call), condition)) {
    return;
  }
  spellOut(calls_);
  std::vector<Condition>& listed = calls_[static_cast<std::size_t>(call)];
  std::erase_if(listed, [&condition](const Condition& old) { return covers(condition, old); });
  listed.push_back(std::move(condition));
}

void Subscription::add(const Subscription& other) {
  for (const CallInfo& call : callTable()) {
    for (const Condition& condition : other.conditions(call.id)) {
      add(call.id, condition);
    }
  }
}

void Subscription::remove(Sys call) {
  if (has(call)) {
    spellOut(calls_);
    calls_[static_cast<std::size_t>(call)].clear();
  }
}

bool Subscription::matches(Sys call, const ArgValues& args) const {
  return std::ranges::any_of(conditions(call), [&args](const Condition& condition) {
    return std::ranges::all_of(condition,
                               [&args](const ArgTest& test) { return test.holds(args); });
  });
}

std::span<const Condition> Subscription::conditions(Sys call) const {
  const std::size_t index = calls_.size() == 1 ? 0 : static_cast<std::size_t>(call);
  if (index >= calls_.size()) {
    return {};
  }
  return calls_[index];
}

Subscription Subscription::without(const Subscription& other) const {
  Subscription rest;
  for (const CallInfo& call : callTable()) {
    for (const Condition& condition : conditions(call.id)) {
      if (!anyCovers(other.conditions(call.id), condition)) {
        rest.add(call.id, condition);
      }
    }
  }
  return rest;
}

bool Subscription::empty() const {
  return std::ranges::all_of(calls_, [](const auto& listed) { return listed.empty(); });
}

}  // namespace chaperone
