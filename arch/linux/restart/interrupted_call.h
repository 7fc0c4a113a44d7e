#pragma once

#include <cstdint>
#include <optional>

#include "arch/linux/task/restart_record.h"
#include "runtime/backend/backend.h"

// What is left to do of a call that the kernel will not restart by itself (see signal(7)).

namespace chaperone {

class Task;

// A wait that failed with EINTR.
struct UnfinishedWait {
  std::optional<Clock::duration> timeout;
  std::int64_t resultAtTimeout = 0;
};

// Both throw ArgumentError if the call's arguments cannot be read.
std::optional<UnfinishedWait> findUnfinishedWait(Task& task, const RawCall& call);
Pieces findRemainingPieces(Task& task, const RawCall& call, std::int64_t done);

void dropBytes(Pieces& pieces, std::int64_t count);

}  // namespace chaperone
