#include "arch/linux/task.h"

#include <sys/ptrace.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

#include "arch/linux/coverage.h"
#include "arch/linux/early_answer.h"
#include "arch/linux/notified_calls.h"
#include "arch/linux/proc_files.h"
#include "arch/linux/region_setup.h"
#include "arch/linux/special_calls.h"
#include "arch/linux/task_memory.h"
#include "arch/linux/tree.h"

namespace chaperone {

std::string Task::executable() const {
  std::string path = readProcLink(tid_, "exe");
  if (path.empty()) {
    path = readProcFile(tid_, "comm");  // all that a non-dumpable process shows
    path.resize(path.empty() ? 0 : path.size() - 1);
  }
  return path;
}

Credentials Task::credentials() { return credentialsOf(*this); }

std::size_t Task::read(Address from, std::span<char> into) { return readMemory(*this, from, into); }

std::size_t Task::write(Address into, std::string_view bytes) {
  return writeMemory(*this, into, bytes);
}

PathWalk Task::walk(const PathQuery& query, WalkNeeds needs) {
  PathWalk walk = resolvePath({pid(), tid_, sharesOurRoot(*this)}, query, needs);
  // A killed thread loses its directories before we hear of its end, and its call never runs.
  // One whose state we cannot read does not count as killed.
  if (walk.monitorFailed && !state_.isGone && Waiter::isOurs(tid_) &&
      (statFields(tid_).empty() || !isDying(tid_))) {
    throw ArgumentError(walk.resolution.error, ArgumentError::Blame::Monitor,
                        "cannot resolve a name: the process is not dumpable, or the monitor has "
                        "run out of descriptors");
  }
  walk.resolution.passesOutsider =
      !std::ranges::all_of(walk.descriptorOwners, [&](int owner) { return isInTree(owner); });
  return walk;
}

Resolution Task::resolve(const PathQuery& query, bool hold) {
  if (!hold || !isAtCallEntry() || !tree_->confining) {
    return walk(query, WalkNeeds::Name).resolution;
  }
  currentCall().holdsLookup = true;
  currentCall().holdsName = true;
  watchNames(*tree_);
  for (;;) {
    PathWalk held = walk(query, WalkNeeds::Error);
    // A table that was not watched during the walk may have changed under it.
    bool isSound = true;
    for (const int owner : held.descriptorOwners) {
      isSound = !watchDescriptorsOf(*this, owner) && isSound;
    }
    if (isSound) {
      return std::move(held.resolution);
    }
  }
}

std::string Task::absolutePath(const PathQuery& query) {
  return chaperone::absolutePath({pid(), tid_, sharesOurRoot(*this)}, query);
}

std::string Task::descriptorPath(int fd) { return chaperone::descriptorPath({pid(), tid_}, fd); }

std::optional<ProbeOutcome> Task::probe(const RawCall& call, const PathQuery& query) {
  // A filter that is still to come may keep the call from looking at all.
  if (currentCall().enteredBeforeFilter || !sharesOurRoot(*this) || !hasOurRights(*this)) {
    return std::nullopt;
  }
  PathWalk own = walk(query, needsOfProbe(call));
  const std::optional<std::int64_t> result = answerFromWalk(*this, call, query, own);
  return ProbeOutcome{std::move(own.resolution), result};
}

bool Task::isInTree(int id) const { return tree_->tasks.find(id) != nullptr; }

std::vector<int> Task::treeProcesses() const {
  std::vector<int> pids;
  for (const ThreadGroup* group : tree_->tasks.groups()) {
    pids.push_back(group->pid);
  }
  return pids;
}

void Task::sendSignal(int signal) {
  if (!state_.isGone) {
    ::tgkill(pid(), tid_, signal);
  }
}

void Task::watch(const Subscription& calls) { watchCalls(*group_, calls); }

Slot Task::stage(std::size_t size) {
  return currentCall().slots.emplace_back(regionOf(*this).lease(size)).slot();
}

void Task::holdDescriptors() {
  currentCall().holdsLookup = true;
  watchDescriptorsOf(*this, tid_);
}

void Task::runCall(const RawCall& call, bool reportExit) {
  if (const std::optional<std::int64_t> result = prepareSpecialCall(*this, call)) {
    skipCall(*this, *result);
  } else {
    rewriteCall(*this, call);
  }
  currentCall().reportsExit = reportExit;
}

void Task::answerCall(std::int64_t result) { skipCall(*this, result); }

KernelCall& Task::currentCall() {
  if (!state_.call) {
    throw Error("the thread is not in a call");
  }
  return *state_.call;
}

bool Task::isAtCallEntry() const {
  return state_.isStopped && !state_.isGone && state_.call && state_.call->isAtEntry;
}

std::optional<Registers> Task::registers() const {
  if (state_.notification) {
    throw Error("a notified thread has no registers to show");
  }
  return state_.isGone ? std::nullopt : Registers::load(tid_);
}

void Task::setRegisters(const Registers& registers) const {
  if (!state_.isGone) {
    registers.store(tid_);
  }
}

void Task::interrupt() {
  if (state_.isGone) {
    return;
  }
  if (!state_.isStopped) {
    state_.resumption.noteSleep(*this);
  }
  state_.awaitsInterrupt = true;
  ::ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr);
}

void Task::resume() {
  if (state_.notification) {
    state_.isStopped = false;
    releaseNotifiedCall(*this, state_.awaitsInterrupt || state_.unfiltered);
    return;
  }
  if (state_.call && !state_.call->needsExit()) {
    state_.call.reset();
  }
  if (state_.call) {
    state_.call->isAtEntry = false;
  }
  // Any other stop cancels PTRACE_INTERRUPT but leaves the thread woken, which we must mend.
  if (state_.awaitsInterrupt) {
    interrupt();
  }
  const bool steps = state_.call || state_.unfiltered || state_.resumption.isActive() ||
                     state_.lastCall.needsSteps() || group_->memory.awaitsGuardedRegion;
  state_.isStopped = false;
  if (!state_.isGone) {
    ::ptrace(steps ? PTRACE_SYSCALL : PTRACE_CONT, tid_, nullptr,
             static_cast<long>(std::exchange(state_.signalToDeliver, 0)));
  }
}

void Task::listen() {
  state_.isStopped = false;
  ::ptrace(PTRACE_LISTEN, tid_, nullptr, nullptr);
}

}  // namespace chaperone
