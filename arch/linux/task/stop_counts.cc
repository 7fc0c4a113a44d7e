#include "arch/linux/task/stop_counts.h"

namespace chaperone {

void StopCounts::noteEvent(const WaitEvent& event) {
  using Kind = WaitEvent::Kind;
  others_[Forks].stops += event.kind == Kind::Fork ? 1 : 0;
  others_[Execs].stops += event.kind == Kind::Exec ? 1 : 0;
  others_[Ends].stops += event.kind == Kind::Exiting ? 1 : 0;
  others_[Signals].stops += event.kind == Kind::Signal ? 1 : 0;
  others_[Interrupts].stops += event.kind == Kind::Interrupt ? 1 : 0;
}

// A call with no number is one that the stub has made in order to stop.
void StopCounts::noteCallStop(const KernelCall* call, bool isEntry, bool isLaunching) {
  if (call == nullptr || (call->original.row == nullptr && call->original.raw.number <= 0) ||
      (isLaunching && call->original.raw.id != Sys::execve)) {
    noteOwnStop();
    return;
  }
  StopCount& row = of(call->original.raw.id);
  ++row.stops;
  row.stoppedCalls += isEntry ? 1 : 0;
}

std::vector<StopCount> StopCounts::rows() const {
  std::vector<StopCount> rows(others_.begin(), others_.end());
  for (const CallInfo& call : callTable()) {
    rows.emplace_back(calls_.at(static_cast<std::size_t>(call.id))).cause = call.name;
  }
  std::erase_if(rows, [](const StopCount& row) { return row.stops + row.recordedCalls == 0; });
  return rows;
}

}  // namespace chaperone
