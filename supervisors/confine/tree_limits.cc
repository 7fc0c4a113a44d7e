#include "tree_limits.h"

#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

namespace confine {

using namespace chaperone;

TreeLimits::TreeLimits(const std::vector<Rule>& rules) {
  for (const Rule& rule : rules) {
    if (rule.word == Word::Timeout) {
      time_.emplace(rule);
    } else if (rule.word == Word::MaxMemory) {
      memory_.emplace(rule);
    } else if (rule.word == Word::MaxProcesses) {
      processes_.emplace(rule);
    }
  }
}

void TreeLimits::addCalls(Setup& setup) const {
  if (time_) {
    setup.entries().add(Sys::exit_group);
    setup.entries().add(Sys::exit);
  }
  if (memory_) {
    constexpr std::int64_t kSharedMemory = MAP_SHARED | MAP_ANONYMOUS;
    setup.entries().add(Sys::memfd_create);
    setup.entries().add(Sys::mmap, {{3, Compare::Equal, kSharedMemory, kSharedMemory}});
    setup.entries().add(Sys::prctl, {{0, Compare::Equal, PR_SET_DUMPABLE}, {1, Compare::Equal, 0}});
  }
  if (processes_ || memory_) {
    ProcessLimit::addCalls(setup.entries());
    ProcessLimit::addCalls(setup.exits());
  }
}

void TreeLimits::onEntry(CallContext& context, bool isCommand) {
  Call& call = context.call;
  if (call.id() == Sys::exit_group || call.id() == Sys::exit) {
    if (time_ && time_->hasBitten() && isCommand && context.hasLastWord()) {
      call.arg<Integer>(0).set(TimeLimit::kStatus);
    }
  } else if (memory_ && (call.id() == Sys::memfd_create || call.id() == Sys::mmap)) {
    memory_->noteMemoryFile();
  } else if (memory_ && call.id() == Sys::prctl && call.value(0) == PR_SET_DUMPABLE &&
             ::geteuid() != 0) {
    // It would hide its memory. Agents stop if this fails, and no core is dumped anyway.
    context.verdict.answer = 0;
  } else if ((processes_ || memory_) && call.info().has(Effect::OthersSpawn)) {
    onForkEntry(context);
  }
}

void TreeLimits::onForkEntry(CallContext& context) {
  constexpr std::uint64_t kLending = CLONE_VM | CLONE_VFORK;
  RtIfc& runtime = context.runtime;
  const std::uint64_t flags = cloneFlagsOf(context.call);
  forkingThreads_.erase(runtime.tid());
  if ((flags & CLONE_THREAD) != 0 || !context.hasLastWord()) {
    return;
  }
  if (processes_ && !processes_->admit(runtime)) {
    context.verdict.answer = -EAGAIN;
    return;
  }
  forkingThreads_.insert(runtime.tid());
  if (memory_ && (flags & kLending) == kLending && (flags & CLONE_PARENT) == 0) {
    memory_->beginLending(runtime.pid(), runtime.tid());
  }
}

void TreeLimits::onExit(const CallContext& context) {
  const RtIfc& runtime = context.runtime;
  if (!context.call.info().has(Effect::OthersSpawn) || forkingThreads_.erase(runtime.tid()) == 0) {
    return;
  }
  if (processes_ && context.call.error() != 0) {
    processes_->settle(runtime.pid());
  }
  if (memory_) {
    memory_->endLending(runtime.pid(), runtime.tid());
  }
}

void TreeLimits::onSignal(RtIfc& runtime, Signal& signal, bool isCommand) const {
  if (time_ && isCommand) {
    time_->mendSignal(runtime, signal);
  }
}

void TreeLimits::onFork(int parentPid) {
  if (processes_) {
    processes_->settle(parentPid);
  }
}

void TreeLimits::onExec(int pid) {
  if (processes_) {
    processes_->settleAll(pid);
  }
  if (memory_) {
    memory_->endLending(pid);
  }
}

void TreeLimits::onProcessEnd(int pid) {
  if (processes_) {
    processes_->noteEnd(pid);
  }
  if (memory_) {
    memory_->endLending(pid);
  }
}

std::optional<Clock::time_point> TreeLimits::enforce(RtIfc& runtime, const Sandbox& sandbox,
                                                     bool isCommand) {
  constexpr auto kNever = Clock::time_point::max();
  const Clock::time_point next = std::min(time_ ? time_->enforce(runtime, isCommand) : kNever,
                                          memory_ ? memory_->enforce(runtime, sandbox) : kNever);
  return next != kNever ? std::optional(next) : std::nullopt;
}

}  // namespace confine
