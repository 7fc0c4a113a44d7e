#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "arch/linux/call_stops.h"
#include "arch/linux/recording/recorder.h"
#include "arch/linux/relay.h"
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
  PtraceBackend(Kernel& kernel, const Demands& demands, bool pushDown);
  PtraceBackend(const PtraceBackend&) = delete;
  PtraceBackend& operator=(const PtraceBackend&) = delete;
  ~PtraceBackend() override;

  // Traces a process that will install the filter returned and exec the command. It dies with us.
  // Throws Error.
  BpfProgram adopt(int pid);

  // Traces running processes until they end, or until we are asked to quit. Throws Error.
  struct Attached {
    int pid;
    std::size_t threads;
  };
  std::vector<Attached> attach(std::span<const int> pids);

  Stop wait(Deadline deadline) override;
  void resume() override;
  Tracee* anyThread(int pid) override;
  Tracee* findThread(int tid) override;
  void endDelay(int tid) override { tree_.parking.endDelay(tid); }
  void watchDescriptors(const std::vector<int>& descriptors) override {
    tree_.waiter.watchDescriptors(descriptors);
  }
  [[nodiscard]] std::vector<StopCount> stopCounts() const override { return tree_.counts.rows(); }

  // Whether the command has died or is being asked to, or we are, which takes our help.
  [[nodiscard]] bool isBeingEnded() const;

  // After an attach has finished: stays for the transfers that we interrupted and must complete.
  void finishTransfers();

 private:
  enum class Stage : std::uint8_t {
    Launching,  // up to its exec, the first process is still running our own code
    Supervising,
    Quitting,
    FinishingTransfers,
  };

  std::optional<Stop> nextQueued();
  std::optional<WaitEvent> nextEvent(Deadline deadline);
  Handled handle(const WaitEvent& event);
  Handled onNotification();
  Handled onStop(Task& task, const WaitEvent& event);
  Handled onCall(StoppedTask stop);
  Handled onFork(StoppedTask stop);
  Handled onSignal(StoppedTask stop);
  Handled onInterrupt(StoppedTask stop);
  Handled onExec(Task& leader, const WaitEvent& event);
  Handled onExiting(Task& task, const WaitEvent& event);
  Handled onEnd(const WaitEvent& event);
  void onQuit(const WaitEvent& event);
  void onTimeout();

  void conclude(StoppedTask stop);
  void reap(Task& task);
  void killTree() const;
  [[nodiscard]] Deadline nextTimeout() const;
  [[nodiscard]] bool isQuitting() const { return stage_ >= Stage::Quitting; }
  [[nodiscard]] bool isDone() const;

  Tree tree_;
  Nursery nursery_{tree_};
  TreeEnding ending_;
  Relay relay_{tree_};
  Subscription stops_;
  std::optional<Demands::Recordable> recordable_;
  std::unique_ptr<Recorder> recorder_;  // may be null
  bool wantsNotifications_;
  Stage stage_ = Stage::Launching;
  int commandPid_ = 0;

  std::deque<stop::Start> starts_;
  std::optional<StoppedTask> current_;  // what the runtime is looking at
  std::optional<Stop> nextReport_;      // comes before it goes on
  std::optional<WaitEvent> nextEvent_;  // comes after the calls that were recorded before it
};

}  // namespace chaperone
