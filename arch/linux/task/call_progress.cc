#include "arch/linux/task/call_progress.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "arch/linux/task/task.h"

namespace chaperone {
namespace {

using Waits = std::span<const std::string_view>;

// These are the kernel's functions, as proc_pid_wchan(5) names them. A compiler may add a suffix.

// For a FIFO's other end, and in an exec for the other threads to end.
constexpr auto kAfterLookup = std::to_array<std::string_view>(
    {"wait_for_partner", "fifo_open", "de_thread", "begin_new_exec"});

// For a process that serves a page or a directory. It would take an interrupt for a signal.
constexpr auto kForServer = std::to_array<std::string_view>(
    {"handle_userfault", "request_wait_answer", "fuse_", "__fuse_", "autofs_wait"});

bool isAmong(std::string_view wait, Waits waits) {
  return std::ranges::any_of(waits, [&](std::string_view name) { return wait.starts_with(name); });
}

}  // namespace

Progress progressOf(Task& task) {
  const char state = task.schedulerState();
  // A dead leader is not reported while one of its threads lives.
  if (state == 'Z' || state == 'X') {
    return Progress::PastLookup;
  }
  if (state == kHiddenState) {
    return Progress::MayLookUpAgain;
  }
  if (state != 'S' && state != 'D') {
    return Progress::Busy;
  }
  const std::string wait = task.procFile("wchan");
  if (isAmong(wait, kAfterLookup)) {
    return Progress::PastLookup;
  }
  if (state == 'D' || isAmong(wait, kForServer)) {
    return Progress::Busy;
  }
  // It has woken since, or it is non-dumpable and hides its wait.
  if (wait.empty() || wait == "0") {
    return task.schedulerState() == 'S' ? Progress::MayLookUpAgain : Progress::Busy;
  }
  // Only a fault comes before the use of a descriptor. A name can be looked up after any sleep, as
  // by a connect that waits for room, and a call starts over once it has broken a lease.
  const bool usesName = task.call() == nullptr || task.call()->claim.usesName;
  return usesName || wait.starts_with("__break_lease") ? Progress::MayLookUpAgain
                                                       : Progress::PastLookup;
}

}  // namespace chaperone
