#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "arch/linux/abi/registers.h"
#include "arch/linux/host/sleep_clock.h"

// What the rules in restart/ remember of a thread.

namespace chaperone {

// A call that moves the next part of a transfer that was cut short.
struct Piece {
  Sys call;
  ArgValues args;
  std::size_t countArg;
  std::optional<std::size_t> addressArg;

  [[nodiscard]] std::int64_t size() const { return args.at(countArg); }
};

using Pieces = std::deque<Piece>;

// A wait or a transfer that a needless wake-up has ended, and that we take up again.
struct Resumption {
  enum class Step : std::uint8_t { Rewound, Running, CutShort };

  Registers outcome;  // what the program sees if we stop here
  const AbiTable* abi;
  Step step = Step::CutShort;
  Pieces pieces;
  Deadline deadline;
  std::int64_t resultAtTimeout = 0;
  bool isDue = false;
};

// A call that the registers seem to show, where the kernel forgets calls.
struct CallNote {
  struct Place {
    Address instruction;
    Address stack;
    bool operator==(const Place&) const = default;
  };

  Place place;
  std::optional<std::uint64_t> firstArgument;  // nothing if the call is closed
  int callsToWait = 0;                         // for a handler that may never return
};

// A wait that the kernel may take up again as restart_syscall(2), with these registers.
struct InterruptedWait {
  int number;
  ArgRegisters arguments;
};

struct RestartRecord {
  std::optional<InterruptedWait> interruptedWait;
  std::unique_ptr<Resumption> resumption;

  // The sleep that we last saw it in, and its number of stops by then.
  std::optional<SleepStart> sleep;
  std::uint64_t stopsAtSleep = 0;

  std::vector<CallNote> notes;
  std::optional<std::uint64_t> firstAtRestart;

  [[nodiscard]] bool needsSteps() const { return resumption || !notes.empty(); }
  [[nodiscard]] bool isTransferring() const { return resumption && !resumption->pieces.empty(); }
};

}  // namespace chaperone
