#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "chaperone/spec_supervisor.h"
#include "runtime/spec/source.h"

namespace chaperone::spec {

inline constexpr std::size_t kMaxMatches = 10'000;  // in one history, holding at most kMaxBytes

// A match of a sequence that has begun and may yet end.
struct PartialMatch {
  StepSet next;
  std::vector<std::pair<std::size_t, Source>> variables;  // with their slots
  std::string identity;
};

// All that a sequence needs to know of the past, ordered by identity. A fork shares it.
using Matches = std::vector<std::shared_ptr<const PartialMatch>>;
using History = std::shared_ptr<const Matches>;

struct Histories {
  std::map<const Rule*, History> ofRule;
};

struct Advance {
  History history;         // null if the call changes nothing
  std::vector<Row> ended;  // the matches whose last event is this call; they refer to `past`
};

// Takes a sequence's automaton over the current call. Throws Error if it has too many matches.
Advance advance(SpecSupervisor& supervisor, const Rule& rule, const Matches& past);

// Equal for two rows that are sure to have equal values in `slots`.
std::string identityOf(const Row& row, SlotSet slots);

// Equal for all rows that do, at the price of reading the values.
std::string valuesOf(const Row& row, SlotSet slots);

}  // namespace chaperone::spec
