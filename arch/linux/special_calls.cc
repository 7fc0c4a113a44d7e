#include "arch/linux/special_calls.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/own_filters.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/task_memory.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

// Looking at a thread costs about as much as a stop.
constexpr std::size_t kMaxThreadsToNote = 16;

// kill(-1) would hit the monitor. The thread signals each of the others instead, so that the kernel
// still checks its own rights.
std::int64_t signalAllButMonitor(Task& task, std::int64_t signal) {
  Injector injector(task);
  std::vector<int> pids = listNumbers("/proc");
  std::erase_if(pids, [&](int pid) { return pid == 1 || pid == task.pid() || pid == ::getpid(); });
  // All or none.
  for (const int pid : pids) {
    if (const std::optional<InjectionFailure> objection =
            injector.objectionTo(Sys::kill, {pid, signal})) {
      throw injectionError(Sys::kill, *objection);
    }
  }
  std::int64_t result = -ESRCH;
  for (const int pid : pids) {
    const std::int64_t one = injector.call(Sys::kill, {pid, signal}).resultOrThrow();
    if (one != -ESRCH) {
      result = one == -EPERM ? 0 : one;
    }
  }
  return result;
}

std::optional<std::int64_t> prepareKill(Task& task, const RawCall& call) {
  const auto target = static_cast<int>(call.args[0]);
  const TaskTable& tasks = task.tree().tasks;
  if (call.args[1] == 0) {
    return std::nullopt;
  }
  if (Task* receiver = tasks.find(target)) {
    expectSignal(*receiver);
  } else if (target <= 0 && tasks.size() <= kMaxThreadsToNote) {
    for (Task* other : tasks.all()) {
      other->noteSleep();
    }
  }
  if (target == -1 && sharesOurPidNamespace(task.tid())) {
    return signalAllButMonitor(task, call.args[1]);
  }
  return std::nullopt;
}

}  // namespace

Subscription specialCalls() {
  Subscription calls = rootAndRightsChangers();
  calls.add(Sys::kill, {{1, Compare::NotEqual, 0}});
  calls.add(Sys::clone3);
  calls.add(Sys::seccomp, {{0, Compare::Equal, SECCOMP_SET_MODE_FILTER}});
  calls.add(Sys::prctl, {{0, Compare::Equal, PR_SET_SECCOMP}});
  calls.add(Sys::prctl, {{0, Compare::Equal, PR_SET_DUMPABLE}, {1, Compare::Equal, 0}});
  return calls;
}

std::optional<std::int64_t> prepareSpecialCall(Task& task, RawCall& call) {
  noteCall(task, call.id);
  const std::int64_t first = call.args[0];
  if (call.id == Sys::kill) {
    return prepareKill(task, call);
  }
  if (call.id == Sys::clone3) {
    task.currentCall().atExit.set<at_exit::CatchUntracedChild>(!task.tree().isAttached);
  } else if ((call.id == Sys::seccomp && first == SECCOMP_SET_MODE_FILTER) ||
             (call.id == Sys::prctl && first == PR_SET_SECCOMP &&
              call.args[1] == SECCOMP_MODE_FILTER)) {
    noteOwnFilter(task, call);
  } else if (call.id == Sys::prctl && first == PR_SET_DUMPABLE && ::geteuid() != 0) {
    openMemoryFile(task);
  }
  return std::nullopt;
}

void expectSignal(Task& target) {
  // The kernel wakes the thread that the signal names, unless that one blocks it.
  if (target.group().threads.size() > kMaxThreadsToNote) {
    target.noteSleep();
    return;
  }
  for (Task* thread : target.group().threads) {
    thread->noteSleep();
  }
}

}  // namespace chaperone
