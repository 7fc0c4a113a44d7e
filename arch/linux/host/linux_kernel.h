#pragma once

#include <poll.h>

#include <csignal>
#include <utility>
#include <vector>

#include "arch/linux/host/kernel.h"
#include "arch/linux/host/listener.h"
#include "arch/linux/host/load_gauge.h"

namespace chaperone {

// The real one. Before any wait, awaitedSignals() must be blocked.
class LinuxKernel final : public Kernel {
 public:
  static sigset_t awaitedSignals();
  static bool isToldToQuit();  // and has not yet taken that signal

  // The launcher will send the listener, or hang up, once it has installed the filter.
  void expectListener(Channel launcher) { listener_.expectFrom(std::move(launcher)); }

  int seize(int tid, TraceOptions options) override;
  void interrupt(int tid) override;
  void setOptions(int tid, TraceOptions options) override;
  void resume(int tid, RunUntil next, int signal) override;
  bool detach(int tid) override;
  std::optional<CallStop> callStop(int tid) override;
  std::optional<Registers> registers(int tid) override;
  void setRegisters(int tid, const Registers& registers) override;
  std::optional<int> eventMessage(int tid) override;
  std::optional<siginfo_t> signalInfo(int tid) override;
  bool hasBeenKilled(int tid) override;
  std::optional<std::uint64_t> signalMask(int tid) override;
  void setSignalMask(int tid, std::uint64_t mask) override;
  void recallCall(int tid, Registers& registers,
                  std::optional<std::uint64_t> firstArgument) override;

  void killProcess(int pid) override;
  bool signalThread(int pid, int tid, int signal) override;

  std::optional<WaitEvent> takeStop(int tid) override;
  std::optional<WaitEvent> peekEnd(int tid) override;
  std::optional<WaitEvent> peekAny() override;
  void reap(int tid) override;
  bool isOurs(int tid) override;
  std::optional<siginfo_t> awaitSignal(Deadline deadline) override;
  bool awaitChildSignal(Clock::duration patience) override;

  [[nodiscard]] bool hasListener() const override { return listener_.descriptor() >= 0; }
  Pending awaitInput(Deadline deadline, std::span<const int> others) override;
  std::optional<Notification> receive() override { return listener_.receive(); }
  bool reply(const Notification& notification, std::optional<std::int64_t> result) override {
    return listener_.reply(notification, result);
  }
  void endExchange() override { listener_.endExchange(); }

  std::string procFile(int tid, std::string_view name) override;
  bool isDying(int tid) override;
  char stateOf(int tid) override;

  Clock::time_point now() override { return Clock::now(); }
  void sleep(Clock::duration time) override;
  bool hasIdleProcessor() override { return load_.hasIdleProcessor(); }

 private:
  Listener listener_;
  Descriptor signals_;           // beside other descriptors
  std::vector<pollfd> sources_;  // kept only to spare each wait an allocation
  LoadGauge load_;
};

}  // namespace chaperone
