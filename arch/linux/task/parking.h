#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <variant>

#include "arch/linux/host/wait_event.h"
#include "arch/linux/task/kernel_call.h"
#include "runtime/backend/backend.h"

namespace chaperone {

struct Tree;

// Why a stop is parked, and what wakes it.
namespace until {

// No thread inside the gate has the others paused.
struct PauseEnds {};

// The gate is open for this access, and those that came before have gone in.
struct GateOpens {
  GateAccess access;
};

// Another thread's call has returned, for which memory was overwritten beforehand.
struct ReleaseSettles {
  std::weak_ptr<TentativeRelease> release;
};

// A fork event has told us whose child this new task is.
struct ParentReports {
  Clock::time_point since;
};

// A supervisor has delayed the call.
struct TimeComes {
  Clock::time_point time;
};

}  // namespace until

using ParkReason = std::variant<until::PauseEnds, until::GateOpens, until::ReleaseSettles,
                                until::ParentReports, until::TimeComes>;

struct ParkedStop {
  WaitEvent event;
  ParkReason reason;
};

// The one place where a stop waits while the monitor serves others. Its thread stays in the ptrace
// stop, and on waking its event is handled from the start.
class Parking {
 public:
  void add(const WaitEvent& event, const ParkReason& reason);
  void forget(int tid);
  [[nodiscard]] bool holds(int tid) const;

  // Oldest first.
  template <class Reason>
  [[nodiscard]] const std::deque<ParkedStop>& queue() const {
    return queues_.at(ParkReason(Reason{}).index());
  }

  void endDelay(int tid);

  // Takes out a stop whose reason is over.
  std::optional<WaitEvent> nextWoken(Tree& tree);

 private:
  std::array<std::deque<ParkedStop>, std::variant_size_v<ParkReason>> queues_;
};

}  // namespace chaperone
