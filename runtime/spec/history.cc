#include "runtime/spec/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "chaperone/errors.h"

namespace chaperone::spec {
namespace {

using MatchPtr = Matches::value_type;

const std::string& identityOfMatch(const MatchPtr& match) { return match->identity; }

template <class Visit>
void forEachBit(std::uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) {
    visit(static_cast<std::size_t>(std::countr_zero(bits)));
  }
}

Row rowOf(const PartialMatch& match) {
  Row row;
  for (const auto& [slot, source] : match.variables) {
    row.at(slot) = Arg(source);
  }
  return row;
}

MatchPtr makeMatch(const Step& step, const Row& row) {
  auto match = std::make_shared<PartialMatch>(PartialMatch{step.next});
  forEachBit(step.kept, [&](std::size_t slot) {
    if (const Source* source = row.at(slot).source()) {
      match->variables.emplace_back(slot, keep(*source));
    }
  });
  match->identity = fmt::format("{:x} {}", step.next, identityOf(rowOf(*match), step.kept));
  return match;
}

// Whether `row` after `step` is `match` again, as it is for each turn of `any*`.
bool isUnchanged(const PartialMatch& match, const Step& step, const Row& row) {
  SlotSet same = 0;
  for (const auto& [slot, source] : match.variables) {
    same |= row.at(slot).source() == &source ? SlotSet{1} << slot : 0;
  }
  return step.next == match.next && same == step.kept &&
         std::cmp_equal(std::popcount(same), match.variables.size());
}

void requireRoom(const Matches& matches) {
  std::size_t bytes = 0;
  for (const MatchPtr& match : matches) {
    bytes += match->identity.size();
  }
  if (matches.size() > kMaxMatches || bytes > kMaxBytes) {
    throw Error(fmt::format("the sequence has too many open matches; the limit is {}, and {} MiB",
                            kMaxMatches, kMaxBytes >> 20));
  }
}

class Stepper {
 public:
  Stepper(SpecSupervisor& supervisor, const Rule& rule)
      : supervisor_(&supervisor), rule_(&rule), common_(rule.steps.size()) {}

  // Returns whether the match lives on as it is.
  bool step(const PartialMatch& match) {
    const Row known = rowOf(match);
    bool survives = false;
    forEachBit(match.next, [&](std::size_t index) {
      const Step& step = rule_->steps[index];
      std::optional<Rows> own;
      const Rows& found = rowsOf(step, known, step.usesKnown ? own : common_[index]);
      if (step.isNegated && found.empty()) {
        survives = pass(match, step, known) || survives;
      } else if (!step.isNegated) {
        for (const Row& bound : found) {
          survives = pass(match, step, merge(known, bound)) || survives;
        }
      }
    });
    return survives;
  }

  Matches started;
  std::vector<Row> ended;

 private:
  const Rows& rowsOf(const Step& step, const Row& known, std::optional<Rows>& rows) {
    if (!rows) {
      (supervisor_->*step.match)(known, rows.emplace());
    }
    return *rows;
  }

  static Row merge(Row row, const Row& bound) {
    for (std::size_t slot = 0; slot < kMaxSlots; ++slot) {
      row[slot] = bound[slot].source() != nullptr ? bound[slot] : row[slot];
    }
    return row;
  }

  bool pass(const PartialMatch& match, const Step& step, const Row& row) {
    if (step.isLast) {
      ended.push_back(row);
    }
    // A match may start at any call, so one that could do no more than that is not worth keeping.
    if ((step.next & ~rule_->first) == 0 && step.kept == 0) {
      return false;
    }
    if (isUnchanged(match, step, row)) {
      return true;
    }
    started.push_back(makeMatch(step, row));
    return false;
  }

  SpecSupervisor* supervisor_;
  const Rule* rule_;
  std::vector<std::optional<Rows>> common_;  // of the steps that use no earlier variable
};

}  // namespace

std::string identityOf(const Row& row, SlotSet slots) {
  std::string identity;
  forEachBit(slots, [&](std::size_t slot) {
    const Source* source = row.at(slot).source();
    identity += source != nullptr ? identityOf(*source) + ';' : ";";
  });
  return identity;
}

std::string valuesOf(const Row& row, SlotSet slots) {
  return makeMatch({.kept = slots}, row)->identity;
}

Advance advance(SpecSupervisor& supervisor, const Rule& rule, const Matches& past) {
  Stepper stepper(supervisor, rule);
  Matches matches;
  matches.reserve(past.size() + 1);
  std::ranges::copy_if(past, std::back_inserter(matches),
                       [&](const MatchPtr& match) { return stepper.step(*match); });
  bool hasChanged = matches.size() != past.size();

  const PartialMatch fresh{rule.first};
  stepper.step(fresh);
  for (MatchPtr& match : stepper.started) {
    const auto place = std::ranges::lower_bound(matches, match->identity, {}, identityOfMatch);
    if (place == matches.end() || (*place)->identity != match->identity) {
      matches.insert(place, std::move(match));
      hasChanged = true;
    }
  }
  if (!hasChanged) {
    return {nullptr, std::move(stepper.ended)};
  }
  requireRoom(matches);
  return {std::make_shared<const Matches>(std::move(matches)), std::move(stepper.ended)};
}

}  // namespace chaperone::spec
