#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "chaperone/subscription.h"
#include "chaperone/supervisor.h"
#include "runtime/backend/raw_call.h"
#include "runtime/backend/tracee.h"

namespace chaperone {

using Clock = std::chrono::steady_clock;
using Deadline = std::optional<Clock::time_point>;

inline Deadline earlier(Deadline first, Deadline second) {
  return !first || (second && *second < *first) ? second : first;
}

// What the supervisors need from the backend before the program starts.
struct Demands {
  Subscription stops;
  bool confining = false;        // some verdict must hold against a hostile program
  bool locksNames = false;       // and may rest on a path
  bool observesResults = false;  // so that calls will stop at their exits too
  MemoryWatch memory;
  std::optional<std::chrono::milliseconds> graceAfterCommand;  // see Launch

  // Those of the stops that may be reported later, from a record; see Setup::acceptRecords().
  struct Recordable {
    Subscription calls;
    Subscription guarded;   // what must stop even so, whoever makes the call
    std::size_t bytes = 0;  // of each buffer
    int logDescriptor = 2;
  };
  std::optional<Recordable> recordable;
};

// For a call, or for another cause in brackets. One call may stop several times.
struct StopCount {
  std::string_view cause;
  std::uint64_t stops = 0;
  std::uint64_t stoppedCalls = 0;
  std::uint64_t recordedCalls = 0;
};

namespace stop {

// The first process. Unless it is running already, it is about to exec the command.
struct Start {
  Tracee* tracee;
  bool isRunning;
};
struct Fork {
  Tracee* child;
  int parentPid;
};
struct CallEntry {
  Tracee* tracee;
  const RawCall* call;
};
struct CallExit {
  Tracee* tracee;
  std::int64_t result;
  bool interrupted;
};
// Stands in for the exit of a successful exec. The thread has taken over the leader's id.
struct Exec {
  Tracee* tracee;
  int formerTid;
};
struct SignalDelivery {
  Tracee* tracee;
  Signal signal;
};
// Follows the CallEntry of a call that is to run, or comes before the End.
struct MemoryRelease {
  Tracee* tracee;
  Release release;
};
struct ThreadEnd {
  int tid;
};
// Nobody else can see the end until the backend resumes.
struct End {
  Tracee* tracee;
  ProcessEnd how;
  bool isCommand;
  bool isLast;
  bool isHeldBack = false;  // nor then, until the rest of the tree has ended
};
// Something that the user must be told, such as a limit that has just bitten.
struct Notice {
  int pid;
  Action action;
  std::string message;
};
// Some descriptor of Backend::watchDescriptors() is ready.
struct Readable {};
struct Timeout {};
struct Finished {};

}  // namespace stop

using Stop = std::variant<stop::Start, stop::Fork, stop::CallEntry, stop::CallExit, stop::Exec,
                          stop::SignalDelivery, stop::MemoryRelease, stop::ThreadEnd, stop::End,
                          stop::Notice, stop::Readable, stop::Timeout, stop::Finished>;

// The operating system's means of stopping a process tree at its system calls.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend(Backend&&) = delete;
  Backend& operator=(const Backend&) = delete;
  Backend& operator=(Backend&&) = delete;
  virtual ~Backend() = default;

  // The thread stays stopped until resume(). Calls that nobody asked for may be reported too.
  virtual Stop wait(Deadline deadline) = 0;
  virtual void resume() = 0;

  // A thread of the process, which may be running; null if there is none.
  virtual Tracee* anyThread(int pid) = 0;

  // Null if it has ended, or has been let go.
  virtual Tracee* findThread(int /*tid*/) { return nullptr; }

  // Cuts Tracee::delayCall() short.
  virtual void endDelay(int /*tid*/) {}

  virtual void watchDescriptors(const std::vector<int>& /*descriptors*/) {}

  [[nodiscard]] virtual std::vector<StopCount> stopCounts() const { return {}; }
};

}  // namespace chaperone
