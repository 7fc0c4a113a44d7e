#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "chaperone/spec_supervisor.h"
#include "runtime/spec/keyed_rules.h"

namespace chaperone::spec {

// Knows which calls a spec must see, and which of its rules each of them concerns.
class RuleIndex {
 public:
  struct Concerned {
    const Rule* rule;
    std::uint8_t reads;
    const KeyedRules* family;  // if the rule stands for all of one
  };

  // Before build().
  void addFamily(KeyedRules family);

  // Also sets the role and the subscriptions.
  void build(std::span<const Rule> rules, Setup& setup);

  // In source order, but with the `on default` rules last.
  [[nodiscard]] std::vector<Concerned> rulesFor(const Call& call) const;

  [[nodiscard]] std::vector<Concerned> rulesFor(Moment moment) const;
  [[nodiscard]] bool wants(Moment moment) const { return moments_.contains(moment); }

  // Whether a rule that names the call acts or changes the state.
  [[nodiscard]] bool hasEffectAt(Sys call) const;

  // Those that a program could escape by giving a file another name.
  [[nodiscard]] const std::vector<const Rule*>& nameRules() const { return nameRules_; }

  // Whether a verdict can depend on what this rule reads.
  [[nodiscard]] bool needsLocks(const Rule& rule) const;

  [[nodiscard]] std::span<const Rule> rules() const { return rules_; }
  [[nodiscard]] bool confines() const { return confines_; }

 private:
  struct Entry {
    const Rule* rule;
    const Trigger* trigger;
    const KeyedRules* family;
  };

  void add(const Rule& rule);
  [[nodiscard]] bool needsStop(Sys call, const Entry& entry) const;

  std::span<const Rule> rules_;
  std::vector<std::vector<Entry>> entries_;  // by Sys
  std::map<Moment, std::vector<Concerned>> moments_;
  std::vector<const Rule*> nameRules_;
  std::deque<KeyedRules> families_;
  std::map<const Rule*, const KeyedRules*> familyOf_;
  Rule::Power defaultPower_ = Rule::Power::Nothing;
  bool confines_ = false;
};

}  // namespace chaperone::spec
