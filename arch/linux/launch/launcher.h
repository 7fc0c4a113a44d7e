#pragma once

#include <functional>

#include "arch/linux/host/channel.h"
#include "arch/linux/host/linux_kernel.h"
#include "arch/linux/launch/command.h"
#include "arch/linux/launch/monitor_process.h"
#include "arch/linux/ptrace_backend.h"
#include "chaperone/launch.h"

// Splits the process that the user started from its monitor.

namespace chaperone {

// The monitor's side of the split.
class Handover {
 public:
  Handover(Channel channel, int userPid);

  [[nodiscard]] Kernel& kernel() { return kernel_; }

  // Makes this process the monitor. Throws Error.
  void prepare();

  // The user's process submits to them while we get ready. Throws Error.
  void sendTerms(const Launch& launch);

  // Once all is ready: traces the user's process and lets it exec the command. Throws Error.
  void startCommand(PtraceBackend& backend);

  // Traces running processes instead. Throws Error.
  std::vector<PtraceBackend::Attached> attach(PtraceBackend& backend, std::span<const int> pids);
  // Lets the user's process exit, after an attach.
  void finishAttach();

  // Until it is traced, the user's process reports the failure and exits with 125.
  void fail(std::string_view cause);

 private:
  Channel channel_;
  int userPid_;
  LinuxKernel kernel_;
  std::optional<MonitorProcess> process_;
};

// What the monitor does. What it throws ends up in Handover::fail().
using MonitorMain = std::function<void(Handover&)>;

// This process becomes the command, so its exit status, signals and job control need no
// forwarding. Throws Error or CommandError.
[[noreturn]] void execUnderMonitor(const Command& command, const MonitorMain& monitor);

// This process waits while the monitor is attached, and passes Ctrl-C on. Throws Error.
void waitForMonitor(const MonitorMain& monitor);

}  // namespace chaperone
