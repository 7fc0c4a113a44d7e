#pragma once

#include <chrono>
#include <cstdint>

#include "runtime/backend/backend.h"
#include "runtime/base/descriptor.h"

namespace chaperone {

// Decides whether to poll for the next stop before sleeping. Waking a processor takes about half of
// a stop's time; but polling pays only while stops come quickly and nobody else wants our
// processor.
class PollBudget {
 public:
  // When to stop polling in a wait that begins `now`; that very time if we should not begin.
  Clock::time_point limit(Clock::time_point now);

  // How long a wait took, with or without polling.
  void note(Clock::duration wait);

 private:
  bool hasIdleProcessor(Clock::time_point now);

  // So many slow stops in a row end the polling.
  static constexpr int kMostCredit = 4;

  int credit_ = kMostCredit;
  std::uint64_t processors_ = 0;
  Descriptor load_;
  Clock::time_point nextSample_;
  bool wasIdle_ = false;
};

}  // namespace chaperone
