#pragma once

#include "runtime/backend/backend.h"
#include "runtime/loading/catalog.h"

namespace chaperone {

// Clears the monitor's own dead stack, where handlers leave what they have read of a program. It
// works only while a supervisor watches memory.
class StackWiper {
 public:
  explicit StackWiper(const Catalog& catalog) : catalog_(&catalog) {}

  // After each stop, from the outermost frame that outlives it. In a rush of stops it leaves the
  // work to a later call, which must come by deadline().
  void wipeIfDue();

  [[nodiscard]] Deadline deadline() const { return deadline_; }

 private:
  const Catalog* catalog_;
  Clock::time_point notBefore_;
  Deadline deadline_;
};

}  // namespace chaperone
