#include "arch/linux/task/coverage.h"

#include <fmt/format.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <cerrno>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/call_progress.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/own_filters.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

SharedSubscription joined(const SharedSubscription& old, const Subscription& more) {
  auto both = std::make_shared<Subscription>(more);
  if (old) {
    both->add(*old);
  }
  return both;
}

// An interrupted thread cannot get back to user mode, but may have yet to finish its call.
bool mayBeBusyWith(const Task& thread, const Subscription& calls) {
  if (thread.isStopped() || thread.isGone() || thread.isExiting()) {
    return false;
  }
  const char state = thread.schedulerState();
  if (state == 't' || state == 'Z' || state == 'X') {
    return false;
  }
  const std::string sleep = state == 'R' ? "" : thread.procFile("syscall");
  const std::optional<std::uint64_t> number = numberAt(sleep);
  if (!number) {
    return !sleep.starts_with("-1") && !thread.isDying();
  }
  const auto isAmong = [&](auto accepts) {
    return std::ranges::any_of(abiTables(), [&](const AbiTable& abi) {
      const AbiCall* row = findAbiCall(abi, static_cast<int>(*number), 0);
      return row != nullptr && accepts(row->id);
    });
  };
  // A call that waits for a child or a thread has had its effect by then.
  const bool mayAwaitUs =
      state == 'D' && isAmong([](Sys call) { return callInfo(call).has(Effect::SleepOnTracee); });
  return !mayAwaitUs && isAmong([&](Sys call) { return calls.has(call); });
}

bool addFilter(Task& task, const Subscription& calls) {
  const LockRegion::Lease filter =
      stageFilter(task, compileFilter(calls, {.pushDown = task.tree().pushesDown,
                                              .letsRelaySleep = task.tree().mayRelay}));
  return Injector(task)
      .call(Sys::seccomp,
            {SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
             static_cast<std::int64_t>(toNumber(filter.slot().address))})
      .gave(0);
}

}  // namespace

bool addUnfiltered(ThreadGroup& group, const Subscription& calls) {
  Coverage& coverage = group.coverage;
  const Subscription missing = calls.without(*coverage.watched);
  if (missing.empty()) {
    return false;
  }
  coverage.watched = joined(coverage.watched, missing);
  coverage.unfiltered = joined(coverage.unfiltered, missing);
  for (Task* thread : group.threads) {
    thread->state().unfiltered = joined(thread->state().unfiltered, missing);
  }
  return true;
}

std::vector<Task*> findStragglers(std::span<Task* const> threads, const Subscription& calls) {
  if (threads.empty()) {
    return {};
  }
  for (Task* thread : threads) {
    if (!thread->isStopped()) {
      thread->interrupt();
    }
  }
  Kernel& kernel = threads.front()->kernel();
  const Clock::time_point limit = kernel.now() + kLongestStall;
  std::vector<Task*> stragglers;
  for (Task* thread : threads) {
    while (mayBeBusyWith(*thread, calls)) {
      if (kernel.now() > limit) {
        stragglers.push_back(thread);
        break;
      }
      kernel.sleep(20us);
    }
  }
  return stragglers;
}

void requireNoStragglers(std::span<Task* const> stragglers) {
  if (!stragglers.empty()) {
    throw ArgumentError(EBUSY, ArgumentError::Blame::Monitor,
                        fmt::format("thread {} is stalled in a call that could undo the verdict",
                                    stragglers.front()->tid()));
  }
}

void haltThreads(std::span<Task* const> threads, const Subscription& calls) {
  requireNoStragglers(findStragglers(threads, calls));
}

void watchCalls(ThreadGroup& group, const Subscription& calls) {
  if (addUnfiltered(group, calls)) {
    haltThreads(group.threads, calls);
  }
}

void completeFilter(Task& task) {
  Coverage& coverage = task.group().coverage;
  // A filter of the program's could fake our success. Without no_new_privs, which we will not set
  // behind its back, a process that has given up root cannot take a filter at all.
  if (coverage.unfiltered && coverage.mayAddFilter && !coverage.hasOwnFilter()) {
    try {
      coverage.mayAddFilter = addFilter(task, *coverage.unfiltered);
    } catch (const ArgumentError&) {
      coverage.mayAddFilter = false;
    }
    if (coverage.mayAddFilter) {
      coverage.unfiltered.reset();
    }
  }
  task.state().unfiltered = coverage.unfiltered;
}

}  // namespace chaperone
