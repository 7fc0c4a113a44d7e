#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "arch/linux/task/kernel_call.h"
#include "runtime/backend/backend.h"

// What is left to do of a call that the kernel will not restart by itself (see signal(7)).

namespace chaperone {

class Task;

// A wait that failed with EINTR.
struct UnfinishedWait {
  std::optional<Clock::duration> timeout;
  std::int64_t resultAtTimeout = 0;
};

// A call that moves the next part of a transfer that was cut short.
struct Piece {
  Sys call;
  ArgValues args;
  std::size_t countArg;
  std::optional<std::size_t> addressArg;

  [[nodiscard]] std::int64_t size() const { return args.at(countArg); }
};

using Pieces = std::deque<Piece>;

// Whether this number is such a wait on some ABI.
bool mayBeUnfinishedWait(int number);

// Both throw ArgumentError if the call's arguments cannot be read.
std::optional<UnfinishedWait> findUnfinishedWait(Task& task, const RawCall& call);
Pieces findRemainingPieces(Task& task, const RawCall& call, std::int64_t done);

void dropBytes(Pieces& pieces, std::int64_t count);

}  // namespace chaperone
