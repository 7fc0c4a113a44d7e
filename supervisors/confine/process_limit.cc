#include "process_limit.h"

#include <linux/sched.h>

#include <climits>
#include <utility>

#include "proc_facts.h"

namespace confine {

using namespace chaperone;

ProcessLimit::ProcessLimit(Rule rule)
    : rule_(std::move(rule)),
      most_(static_cast<std::size_t>(parseNumber(rule_.value, INT_MAX).value_or(0))) {
  if (most_ == 0) {
    rule_.reject("give a number from 1 up; the command itself counts");
  }
}

void ProcessLimit::addCalls(Subscription& calls) {
  calls.add(Sys::fork);
  calls.add(Sys::vfork);
  calls.add(Sys::clone, {{0, Compare::Equal, 0, CLONE_THREAD}});
  calls.add(Sys::clone3);
}

std::uint64_t cloneFlagsOf(const Call& call) {
  if (call.id() == Sys::clone3) {
    auto arguments = call.arg<Struct<clone_args>>(0);
    arguments.lockVal();
    return arguments.get().flags;
  }
  if (call.id() == Sys::clone) {
    return static_cast<std::uint64_t>(call.value(0));
  }
  return call.id() == Sys::vfork ? CLONE_VM | CLONE_VFORK : 0;
}

bool ProcessLimit::admit(RtIfc& runtime) {
  std::size_t count = runtime.treeProcesses().size();
  for (const auto& [parent, children] : unborn_) {
    count += children;
  }
  // An orphan is not the tree's to wait for.
  std::erase_if(ended_,
                [&](int pid) { return !runtime.isInTree(parentOfZombie(pid).value_or(0)); });
  if (count + ended_.size() < most_) {
    ++unborn_[runtime.pid()];
    return true;
  }
  if (!std::exchange(hasBitten_, true)) {
    runtime.log("the command may not start a further process: {}", rule_.asOption());
  }
  return false;
}

void ProcessLimit::settle(int parentPid) {
  if (const auto found = unborn_.find(parentPid); found != unborn_.end() && --found->second == 0) {
    unborn_.erase(found);
  }
}

void ProcessLimit::settleAll(int pid) { unborn_.erase(pid); }

void ProcessLimit::noteEnd(int pid) {
  settleAll(pid);
  ended_.push_back(pid);
}

}  // namespace confine
