#pragma once

#include <cstdint>

#include "chaperone/supervisor.h"

namespace chaperone {

// What ends a wait of the monitor's.
struct WaitEvent {
  enum class Kind : std::uint8_t {
    // The stops of ptrace(2).
    Call,       // an entry, an exit or PTRACE_EVENT_SECCOMP
    Fork,       // or a vfork or a clone
    Exec,       // under the leader's id
    Exiting,    // PTRACE_EVENT_EXIT
    Interrupt,  // PTRACE_EVENT_STOP: ours or a new task's, with SIGTRAP; or job control
    Signal,

    Ended,
    Notified,
    Readable,  // a supervisor's own descriptor
    Timeout,
    Quit,
  };

  Kind kind = Kind::Timeout;
  int tid = 0;  // Quit: the sender; Notified: none, since the listener has yet to tell
  int signal = 0;
  ProcessEnd how;
  bool isRepeated = false;  // we have begun on it before
  bool hasQueued = false;   // and made it wait at the gate

  [[nodiscard]] bool isStop() const { return kind <= Kind::Signal; }

  // Whatever the thread of this id was doing, it has been killed out of it, or has run a program.
  [[nodiscard]] bool endsThread() const { return kind == Kind::Exec || kind == Kind::Exiting; }
};

}  // namespace chaperone
