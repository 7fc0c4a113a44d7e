#pragma once

#include <memory>
#include <string>

#include "chaperone/api.h"
#include "chaperone/call.h"
#include "chaperone/setup.h"
#include "chaperone/subscription.h"

namespace chaperone {

// The calls that a user has chosen with the parameters `calls`, `path` and `address`, which the
// supervisor must declare. docs/supervisors.md describes them. Copies are cheap.
class CHAPERONE_API CallSelector {
 public:
  CallSelector() = default;
  explicit CallSelector(const Setup& setup);  // throws Error

  // All that it may select.
  [[nodiscard]] const Subscription& calls() const;

  // For when none of those came: others that do the same job, as "try calls=..."; or "".
  [[nodiscard]] std::string suggestSiblings() const;

  // At entry. Nothing is locked, so these are for records and tests, not for verdicts.
  [[nodiscard]] bool selects(const Call& call) const { return fitsCalls(call) && fitsTarget(call); }
  [[nodiscard]] bool fitsCalls(const Call& call) const;
  [[nodiscard]] bool fitsTarget(const Call& call) const;

  // Whether it asks for more than a record has; see Setup::acceptRecords().
  [[nodiscard]] bool needsStops() const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace chaperone
