#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "arch/linux/abi/registers.h"

namespace chaperone {

class Task;

// Tells, at a signal, which call a thread has just left. Where the kernel forgets that, it is read
// off the registers. Those look the same when a handler has returned to them, so this keeps notes,
// and has the thread stepped until it has moved on.
class LastCall {
 public:
  // The registers. Their call number is -1 unless the call may still be taken up again.
  [[nodiscard]] std::optional<Registers> load(const Task& task) const;

  // The call has ended for good: as the thread stands, or once a signal's handler has run.
  void close(const Task& task);
  void closeForHandler(const Task& task);

  // At the exit of a call whose first argument the kernel may remember wrongly.
  void keepFirstArgument(Task& task, std::uint64_t value);

  [[nodiscard]] bool needsSteps() const { return !notes_.empty(); }
  void atEntry(const Task& task);
  void afterExit(const Task& task);
  void atEventStop(const Task& task);

 private:
  struct Place {
    Address instruction;
    Address stack;
    bool operator==(const Place&) const = default;
  };

  struct Note {
    Place place;
    std::optional<std::uint64_t> firstArgument;  // nothing if the call is closed
    int callsToWait = 0;                         // for a handler that may never return
  };

  static Place placeOf(const Registers& registers);
  void add(const Registers& registers, std::optional<std::uint64_t> first, int callsToWait);

  std::vector<Note> notes_;
  std::optional<std::uint64_t> firstAtRestart_;
};

}  // namespace chaperone
