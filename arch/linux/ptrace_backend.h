#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "arch/linux/seccomp/filter_compiler.h"
#include "arch/linux/task/nursery.h"
#include "arch/linux/task/tree.h"
#include "arch/linux/tree_ending.h"
#include "runtime/backend/backend.h"

namespace chaperone {

// Stops a process tree with ptrace(2), behind a seccomp filter where we start it ourselves.
class PtraceBackend final : public Backend {
 public:
  // `pushDown` lets filters test integer arguments. It changes no verdict.
  PtraceBackend(const Demands& demands, bool pushDown);
  PtraceBackend(const PtraceBackend&) = delete;
  PtraceBackend& operator=(const PtraceBackend&) = delete;
  ~PtraceBackend() override;

  // Traces a process that will install the filter returned and exec the command. It dies with us.
  // Throws Error.
  BpfProgram adopt(int pid);
  void expectListener(Channel launcher) { tree_.listener.expectFrom(std::move(launcher)); }

  // Traces a running process until it ends, or until we are asked to quit. Throws Error.
  void attach(int pid);

  Stop wait(Deadline deadline) override;
  void resume() override;
  Tracee* anyThread(int pid) override;

  // After an attach has finished: stays for the transfers that we interrupted and must complete.
  void linger();

 private:
  // What resume() has to do for the current task.
  enum class Sequel : std::uint8_t { None, Resume, Entry, Exit, Signal, Reap, LeaveAsInit };

  std::optional<Stop> translate(const WaitEvent& event);
  std::optional<Stop> onNotification();
  std::optional<Stop> translateStop(Task& task, const WaitEvent& event);
  std::optional<Stop> onCall(Task& task, const WaitEvent& event);
  std::optional<Stop> onExec(Task& leader, const WaitEvent& event);
  std::optional<Stop> onExiting(Task& task);
  std::optional<Stop> onEnd(Task& task, const ProcessEnd& how);
  bool reportsRelease(Task& task);
  void onEventStop(Task& task, int signal);
  void onQuit(const WaitEvent& event);
  void reap(Task& task);
  void keepHouse();
  void killTree() const;
  [[nodiscard]] bool isDone() const;

  Tree tree_;
  Nursery nursery_{tree_};
  TreeEnding ending_;
  Subscription stops_;
  bool wantsNotifications_;
  std::optional<Stop> nextStop_;  // is reported before the current task goes on
  int commandPid_ = 0;
  bool commandHasStarted_ = false;
  bool isQuitting_ = false;
  bool isLingering_ = false;

  Task* current_ = nullptr;
  Sequel sequel_ = Sequel::None;
};

}  // namespace chaperone
