#pragma once

#include <cstdint>

#include "chaperone/descriptor.h"
#include "runtime/backend/backend.h"

namespace chaperone {

// Samples /proc/loadavg, to tell whether anybody else wants our processor.
class LoadGauge {
 public:
  bool hasIdleProcessor();

 private:
  std::uint64_t processors_ = 0;
  Descriptor load_;
  Clock::time_point nextSample_;
  bool wasIdle_ = false;
};

}  // namespace chaperone
