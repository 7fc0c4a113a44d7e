#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>

#include "arch/linux/host/kernel.h"
#include "arch/linux/task/kernel_call.h"

// Where a thread is, as far as we know. docs/architecture.md has the diagram.

namespace chaperone {

// It passes from phase to phase, and keeps its address.
using OwnedCall = std::unique_ptr<KernelCall>;

namespace phase {

// Its parent has reported it, and it will stop before its first instruction.
struct Newborn {
  std::optional<SpelledCall> rewrittenCall;  // the parent's, whose changed registers it has
};

// In its own code, or in a call whose exit we do not need.
struct Running {};

struct AtEntry {
  OwnedCall call;
  std::optional<Notification> notification;  // it waits for our reply, and not in a ptrace stop
};

struct InCall {
  OwnedCall call;
};

struct AtExit {
  OwnedCall call;
  std::optional<std::int64_t> newResult;
};

struct AtSignal {
  int signal;  // 0 once it has been suppressed
};

// After an exec, before the new program's first instruction.
struct AtProgramStart {};

// Any other stop, such as a fork's or an interrupt's; or one that we have yet to tell apart.
struct AtEvent {
  OwnedCall call;  // if it is in the middle of one
};

// Its stop is in the Parking.
struct Parked {
  OwnedCall call;  // likewise
};

// At PTRACE_EVENT_EXIT, and past it.
struct AtEnd {};
struct Exiting {};

// It has died, or been killed, while we were driving it. Its id may be another thread's by now, so
// no request may name it.
struct Lost {
  OwnedCall call;  // which the handlers may still be looking at
};

// A zombie that we have yet to reap, or a thread of one. No request may name it either.
struct Ended {};

}  // namespace phase

using Phase = std::variant<phase::Running, phase::Newborn, phase::AtEntry, phase::InCall,
                           phase::AtExit, phase::AtSignal, phase::AtProgramStart, phase::AtEvent,
                           phase::Parked, phase::AtEnd, phase::Exiting, phase::Lost, phase::Ended>;

}  // namespace chaperone
