#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/backend/backend.h"

namespace chaperone {

// For --stats.
class StopCounts {
 public:
  // A stop that belongs to no call of the program's.
  enum class Other : std::uint8_t { Fork, Exec, End, Signal, Interrupt, Monitor };

  void noteEntry(Sys call) { ++of(call).stoppedCalls; }
  void noteStop(Sys call) { ++of(call).stops; }
  void noteRecorded(Sys call) { ++of(call).recordedCalls; }
  void noteStop(Other kind) { ++others_.at(static_cast<std::size_t>(kind)).stops; }

  [[nodiscard]] std::vector<StopCount> rows() const {
    std::vector<StopCount> rows(others_.begin(), others_.end());
    for (const CallInfo& call : callTable()) {
      rows.emplace_back(calls_.at(static_cast<std::size_t>(call.id))).cause = call.name;
    }
    std::erase_if(rows, [](const StopCount& row) { return row.stops + row.recordedCalls == 0; });
    return rows;
  }

 private:
  StopCount& of(Sys call) { return calls_.at(static_cast<std::size_t>(call)); }

  std::vector<StopCount> calls_{kSysCount};
  std::array<StopCount, 6> others_{
      {{"(fork)"}, {"(exec)"}, {"(end)"}, {"(signal)"}, {"(interrupt)"}, {"(monitor)"}}};
};

}  // namespace chaperone
