#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "chaperone/spec_supervisor.h"

namespace chaperone::spec {

// Knows which calls a spec must see, and which of its rules each of them concerns.
class RuleIndex {
 public:
  struct Concerned {
    const Rule* rule;
    std::uint8_t reads;
  };

  // Also sets the role and the subscriptions.
  void build(std::span<const Rule> rules, Setup& setup);

  // In source order, but with the `on default` rules last.
  [[nodiscard]] std::vector<Concerned> rulesFor(const Call& call) const;

  // Whether a verdict can depend on what this rule reads.
  [[nodiscard]] bool needsLocks(const Rule& rule) const;

  [[nodiscard]] bool confines() const { return confines_; }

 private:
  struct Entry {
    const Rule* rule;
    const Trigger* trigger;
  };

  void add(const Rule& rule);
  [[nodiscard]] bool needsStop(Sys call, const Entry& entry) const;

  std::vector<std::vector<Entry>> entries_;  // by Sys
  Rule::Power defaultPower_ = Rule::Power::Nothing;
  bool confines_ = false;
};

}  // namespace chaperone::spec
