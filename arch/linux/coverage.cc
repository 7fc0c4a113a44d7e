#include "arch/linux/coverage.h"

#include <linux/seccomp.h>

#include <cstring>
#include <thread>

#include "arch/linux/injector.h"
#include "arch/linux/proc_files.h"
#include "arch/linux/region_setup.h"
#include "arch/linux/task.h"
#include "arch/linux/tree.h"
#include "runtime/program_memory.h"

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

// An interrupted thread cannot get back to user mode, so once it is off the CPU it is either
// stopped or asleep deep in a call, past the point where it read its arguments.
void haltThreads(const ThreadGroup& group) {
  for (Task* thread : group.threads) {
    if (!thread->state().isStopped) {
      thread->interrupt();
    }
  }
  for (Task* thread : group.threads) {
    while (!thread->state().isStopped && !thread->state().isGone && stateOf(thread->tid()) == 'R') {
      std::this_thread::sleep_for(20us);
    }
  }
}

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

bool addFilter(Task& task, const Subscription& calls) {
  const BpfProgram program = compileFilter(calls, {.pushDown = task.tree().pushesDown});
  const std::size_t wordSize = task.currentCall().original.abi->wordSize;
  const std::size_t headerSize = 2 * wordSize;  // struct sock_fprog
  const std::size_t codeSize = program.size() * sizeof(sock_filter);

  const LockRegion::Lease lease = regionOf(task).lease(headerSize + codeSize);
  const Slot slot = lease.slot();
  storeInteger(slot.bytes, 0, wordSize, program.size());
  storeInteger(slot.bytes, wordSize, wordSize, toNumber(slot.address + headerSize));
  std::memcpy(&slot.bytes[headerSize], program.data(), codeSize);
  return Injector(task).call(
             Sys::seccomp,
             {SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
              static_cast<std::int64_t>(toNumber(slot.address))}) == 0;
}

}  // namespace

void watchCalls(ThreadGroup& group, const Subscription& calls) {
  if (addUnfiltered(group, calls)) {
    haltThreads(group);
  }
}

void watchNames(Tree& tree) {
  if (std::exchange(tree.watchesNames, true)) {
    return;
  }
  const Subscription changers = NameGate::nameChangers();
  for (ThreadGroup* group : tree.tasks.groups()) {
    watchCalls(*group, changers);
  }
}

bool watchDescriptorsOf(Task& caller, int ownerTid) {
  const Task* owner = caller.tree().tasks.find(ownerTid);
  if (owner == nullptr) {
    return false;
  }
  ThreadGroup& home = owner->group();
  const bool isPrivate = owner == &caller && home.threads.size() == 1 && !home.mayShareDescriptors;
  if (isPrivate || (home.coverage.watchesDescriptors && !home.mayShareDescriptors)) {
    return false;
  }
  bool wasUnwatched = false;
  for (ThreadGroup* group : caller.tree().tasks.groups()) {
    if (group->descriptorTable == home.descriptorTable &&
        !std::exchange(group->coverage.watchesDescriptors, true)) {
      addUnfiltered(*group, NameGate::descriptorChangers());
      haltThreads(*group);
      wasUnwatched = true;
    }
  }
  return wasUnwatched;
}

void completeFilter(Task& task) {
  Coverage& coverage = task.group().coverage;
  // A filter of the program's could fake our success. Without no_new_privs, which we will not set
  // behind its back, a process that has given up root cannot take a filter at all.
  if (coverage.unfiltered && coverage.mayAddFilter && !coverage.hasOwnFilter) {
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
