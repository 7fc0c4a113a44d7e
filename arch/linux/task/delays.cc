#include "arch/linux/task/delays.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>

#include "arch/linux/host/proc_files.h"

namespace chaperone {
namespace {

constexpr auto kBetweenChecks = std::chrono::milliseconds(200);

}  // namespace

Deadline nextDelayCheck(const Tree& tree) {
  Deadline next;
  for (const ParkedStop& stop : tree.parking.queue<until::TimeComes>()) {
    next = earlier(next, std::get<until::TimeComes>(stop.reason).time);
  }
  return next ? earlier(next, tree.lastDelayCheck + kBetweenChecks) : next;
}

void endInterruptedDelays(Tree& tree) {
  const auto& delayed = tree.parking.queue<until::TimeComes>();
  if (delayed.empty() || tree.kernel->now() < tree.lastDelayCheck + kBetweenChecks) {
    return;
  }
  tree.lastDelayCheck = tree.kernel->now();
  for (const ParkedStop& stop : delayed) {
    const Task* task = tree.tasks.find(stop.event.tid);
    if (task != nullptr && awaitsEndingSignal(*task)) {
      tree.parking.endDelay(task->tid());
    }
  }
}

bool awaitsEndingSignal(const Task& thread) {
  constexpr int kHex = 16;
  constexpr std::array kEndingSignals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGKILL};
  const std::string status = thread.procFile("status");
  const std::uint64_t pending = numberAt(fieldOf(status, "ShdPnd"), 0, kHex).value_or(0) &
                                ~numberAt(fieldOf(status, "SigBlk"), 0, kHex).value_or(0) &
                                ~numberAt(fieldOf(status, "SigIgn"), 0, kHex).value_or(0);
  const int arriving = thread.kernel().signalInfo(thread.tid()).value_or(siginfo_t{}).si_signo;
  return std::ranges::any_of(kEndingSignals, [&](int signal) {
    return signal == arriving || (pending >> (signal - 1) & 1) != 0;
  });
}

}  // namespace chaperone
