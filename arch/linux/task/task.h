#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "arch/linux/task/phase.h"
#include "arch/linux/task/restart_record.h"
#include "arch/linux/task/root_and_rights.h"
#include "arch/linux/task/thread_group.h"
#include "runtime/backend/tracee.h"

namespace chaperone {

struct Tree;

// What the backend remembers of a thread whatever its phase.
struct TaskState {
  // Calls that only PTRACE_SYSCALL can catch. Kept per thread, because a child that it forked
  // before another thread added the filter does not have that filter.
  SharedSubscription unfiltered;

  RestartRecord restart;
  ThreadHistory history;
  RootAndRights known;
  // Its /proc/TID/maps and pagemap, while the Tree still has them open.
  std::weak_ptr<Descriptor> recentMaps;
  std::weak_ptr<Descriptor> recentPageMap;

  std::uint64_t stops = 0;
  bool awaitsInterrupt = false;
};

// A thread that we trace. Only its StoppedTask lets it go on from a stop.
class Task {
 public:
  Task(Tree& tree, std::shared_ptr<ThreadGroup> group, int tid);
  Task(const Task&) = delete;
  Task(Task&&) = delete;
  Task& operator=(const Task&) = delete;
  Task& operator=(Task&&) = delete;
  ~Task() = default;

  [[nodiscard]] int pid() const { return group_->pid; }
  [[nodiscard]] int tid() const { return tid_; }
  [[nodiscard]] Tree& tree() const { return *tree_; }
  [[nodiscard]] Kernel& kernel() const;
  [[nodiscard]] ThreadGroup& group() const { return *group_; }
  [[nodiscard]] const std::shared_ptr<ThreadGroup>& sharedGroup() const { return group_; }
  [[nodiscard]] TaskState& state() { return state_; }
  [[nodiscard]] const TaskState& state() const { return state_; }

  // The thread as the runtime sees it.
  [[nodiscard]] Tracee& tracee() const { return *tracee_; }

  template <class... Phases>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<Phases>(phase_) || ...);
  }
  template <class One>
  [[nodiscard]] One* in() {
    return std::get_if<One>(&phase_);
  }
  [[nodiscard]] bool isStopped() const {
    return !is<phase::Running, phase::InCall, phase::Exiting>();
  }
  [[nodiscard]] bool isExiting() const { return is<phase::AtEnd, phase::Exiting>(); }
  [[nodiscard]] bool isGone() const { return is<phase::Lost, phase::Ended>(); }

  // Drops the call of the old phase.
  void become(Phase next) { phase_ = std::move(next); }

  // Takes the call along. A thread that is gone stays so.
  template <class Next>
  void moveTo() {
    if (!isGone()) {
      phase_ = Next{takeCall()};
    }
  }

  // Null if its phase has none; currentCall() then throws Error.
  [[nodiscard]] KernelCall* call() const;
  [[nodiscard]] KernelCall& currentCall() const;
  OwnedCall takeCall();

  // Null unless it waits for our reply.
  [[nodiscard]] const Notification* notification() const;

  // After its exec, under the leader's id.
  void startProgram();

  [[nodiscard]] std::optional<CallStop> callStop() const;
  [[nodiscard]] std::optional<Registers> registers() const;
  void setRegisters(const Registers& registers) const;
  template <class Change>
  void changeRegisters(Change change) const {
    if (std::optional<Registers> current = registers()) {
      change(*current);
      setRegisters(*current);
    }
  }

  // At a fork event: the call that it is in. Nothing if it has died. Throws ArgumentError.
  [[nodiscard]] std::optional<RawCall> callInRegisters() const;

  // As the Kernel has them.
  [[nodiscard]] std::string procFile(std::string_view name) const;
  [[nodiscard]] char schedulerState() const;
  [[nodiscard]] bool isDying() const;

  void sendSignal(int signal) const;

  // Asks for a PTRACE_EVENT_STOP, in a way that a sleeping call will not notice.
  void interrupt();

  // Call this before a needless wake-up, while the kernel still knows when the sleep began.
  void noteSleep();

 private:
  Tree* tree_;
  std::shared_ptr<ThreadGroup> group_;
  int tid_;
  Phase phase_;
  TaskState state_;
  std::unique_ptr<Tracee> tracee_;
};

}  // namespace chaperone
