#pragma once

#include <csignal>
#include <cstdint>
#include <deque>
#include <optional>

#include "chaperone/supervisor.h"
#include "runtime/backend.h"

namespace chaperone {

struct WaitEvent {
  enum class Kind : std::uint8_t { Stopped, Ended, Timeout, Quit };

  Kind kind = Kind::Timeout;
  int tid = 0;  // Quit: the sender
  int signal = 0;
  int ptraceEvent = 0;
  ProcessEnd how;
  bool wasHeld = false;  // we have seen it before, and made it wait
};

// Collects the tracees' stops in batches, so that none is starved. SIGCHLD and the signals that
// ask us to quit must be blocked.
class Waiter {
 public:
  static sigset_t awaitedSignals();

  // A task that has ended stays a zombie, unseen by its parent, until reap().
  WaitEvent next(Deadline deadline);
  static void reap(int tid);

  // The next stop of one thread, while all others wait. Nothing if it has died, or if it does not
  // stop within seconds.
  std::optional<WaitEvent> nextFor(int tid);

  void push(const WaitEvent& event);
  [[nodiscard]] bool hasEventOf(int tid) const;

  // False once the task has been reaped.
  static bool isOurs(int tid);

 private:
  void sweep();
  std::optional<WaitEvent> awaitSignal(Deadline deadline);

  std::deque<WaitEvent> ready_;
  bool needsSweep_ = true;
  bool justTimedOut_ = false;
  unsigned sweepsSinceSignal_ = 0;
};

}  // namespace chaperone
