#pragma once

#include <linux/seccomp.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "arch/linux/abi/call_stop.h"
#include "arch/linux/abi/registers.h"
#include "arch/linux/host/wait_event.h"
#include "runtime/backend/backend.h"

namespace chaperone {

using Notification = seccomp_notif;

// Forks, clones and execs are always followed.
struct TraceOptions {
  bool isOwner = false;  // our filter stops it, and it dies with us
  bool stopsAtEnd = false;
};

enum class RunUntil : std::uint8_t {
  FilteredCall,  // PTRACE_CONT
  AnyCallStop,   // PTRACE_SYSCALL
  Continued,     // PTRACE_LISTEN
};

// Of a live task that is in no ptrace stop, and that /proc does not show us. With the mount option
// hidepid, that is every non-dumpable one.
inline constexpr char kHiddenState = '?';

// The backend's one way to ptrace(2), wait(2) and the seccomp listener, and to what else it must
// know to follow a thread: its state in /proc, and the time. Tests put a script in its place.
class Kernel {
 public:
  static constexpr int kAnyTask = -1;

  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel(Kernel&&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  Kernel& operator=(Kernel&&) = delete;
  virtual ~Kernel() = default;

  // 0, or the errno.
  virtual int seize(int tid, TraceOptions options) = 0;
  virtual void interrupt(int tid) = 0;

  // For a thread in a ptrace stop. A kill takes it out at any moment; these then do nothing.
  virtual void setOptions(int tid, TraceOptions options) = 0;
  virtual void resume(int tid, RunUntil next, int signal) = 0;
  virtual bool detach(int tid) = 0;
  virtual std::optional<CallStop> callStop(int tid) = 0;
  virtual std::optional<Registers> registers(int tid) = 0;
  virtual void setRegisters(int tid, const Registers& registers) = 0;
  virtual std::optional<int> eventMessage(int tid) = 0;
  virtual std::optional<siginfo_t> signalInfo(int tid) = 0;
  virtual bool hasBeenKilled(int tid) = 0;  // it is at PTRACE_EVENT_EXIT, or in no stop
  virtual std::optional<std::uint64_t> signalMask(int tid) = 0;
  virtual void setSignalMask(int tid, std::uint64_t mask) = 0;

  // At a signal's stop, where the kernel forgets calls: works out the number and the first argument
  // of the call that seems just to have returned.
  virtual void recallCall(int tid, Registers& registers,
                          std::optional<std::uint64_t> firstArgument) = 0;

  virtual void killProcess(int pid) = 0;
  // False if the process has no such thread.
  virtual bool signalThread(int pid, int tid, int signal) = 0;

  // None of these blocks, and a peek leaves the event to be found again.
  virtual std::optional<WaitEvent> takeStop(int tid) = 0;
  virtual std::optional<WaitEvent> peekEnd(int tid) = 0;
  virtual std::optional<WaitEvent> peekAny() = 0;
  virtual void reap(int tid) = 0;
  virtual bool isOurs(int tid) = 0;  // until it has been reaped

  // SIGCHLD or a request to quit; and SIGCHLD alone.
  virtual std::optional<siginfo_t> awaitSignal(Deadline deadline) = 0;
  virtual bool awaitChildSignal(Clock::duration patience) = 0;

  struct Pending {
    bool notification = false;
    bool signal = false;
    bool other = false;
  };

  // A thread whose notification we have received can only be killed until we reply; before that,
  // any signal makes it withdraw, and there is nothing to receive.
  [[nodiscard]] virtual bool hasListener() const = 0;
  virtual Pending awaitInput(Deadline deadline, std::span<const int> others) = 0;
  virtual std::optional<Notification> receive() = 0;
  // False if the thread has been killed. With no result, the kernel runs the call.
  virtual bool reply(const Notification& notification, std::optional<std::int64_t> result) = 0;
  // We have turned to something else, perhaps on another processor.
  virtual void endExchange() = 0;

  // As in proc_files.h.
  virtual std::string procFile(int tid, std::string_view name) = 0;
  virtual bool isDying(int tid) = 0;
  // 'R', 'S', 'D', 't', 'Z' and so on; 'X' for a task that has gone; or kHiddenState.
  virtual char stateOf(int tid) = 0;

  virtual Clock::time_point now() = 0;
  virtual void sleep(Clock::duration time) = 0;
  virtual bool hasIdleProcessor() = 0;
};

}  // namespace chaperone
