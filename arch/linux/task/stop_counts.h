#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "arch/linux/host/wait_event.h"
#include "arch/linux/task/kernel_call.h"
#include "runtime/backend/backend.h"

namespace chaperone {

// For --stats.
class StopCounts {
 public:
  // Any event may be given; a call's stop counts only once it has been decoded.
  void noteEvent(const WaitEvent& event);
  void noteCallStop(const KernelCall* call, bool isEntry, bool isLaunching);
  void noteOwnStop() { ++others_[Monitor].stops; }
  void noteRecorded(Sys call) { ++of(call).recordedCalls; }

  [[nodiscard]] std::vector<StopCount> rows() const;

 private:
  enum Other : std::uint8_t { Forks, Execs, Ends, Signals, Interrupts, Monitor };

  StopCount& of(Sys call) { return calls_.at(static_cast<std::size_t>(call)); }

  std::vector<StopCount> calls_{kSysCount};
  std::array<StopCount, Monitor + 1> others_{
      {{"(fork)"}, {"(exec)"}, {"(end)"}, {"(signal)"}, {"(interrupt)"}, {"(monitor)"}}};
};

}  // namespace chaperone
