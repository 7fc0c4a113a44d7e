#include "arch/linux/task/task.h"

#include <sys/ptrace.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/names/early_answer.h"
#include "arch/linux/names/held_lookup.h"
#include "arch/linux/names/name_anchor.h"
#include "arch/linux/special_calls.h"
#include "arch/linux/task/coverage.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/region_setup.h"
#include "arch/linux/task/task_memory.h"
#include "arch/linux/task/tree.h"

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

Resolution Task::resolve(const PathQuery& query, bool hold) {
  return hold && isAtCallEntry() && tree_->confining
             ? holdOrAnchor(*this, query)
             : walkFor(*this, query, WalkNeeds::Name).resolution;
}

Walk Task::walk(const PathQuery& query) { return walkFor(*this, query, WalkNeeds::Steps).steps; }

std::string Task::absolutePath(const PathQuery& query) {
  return chaperone::absolutePath(viewpointOf(*this), query);
}

std::string Task::descriptorPath(int fd) { return chaperone::descriptorPath({pid(), tid_}, fd); }

std::optional<ProbeOutcome> Task::probe(const RawCall& call, const PathQuery& query) {
  // A filter that is still to come may keep the call from looking at all.
  if (currentCall().enteredBeforeFilter || !sharesOurRoot(*this) || !hasOurRights(*this)) {
    return std::nullopt;
  }
  PathWalk own = walkFor(*this, query, needsOfProbe(call));
  const std::optional<std::int64_t> result = answerFromWalk(*this, call, query, own);
  return ProbeOutcome{std::move(own.resolution), result};
}

bool Task::isInTree(int id) const { return tree_->tasks.find(id) != nullptr; }

bool Task::holdId(int id) {
  Task* target = tree_->tasks.find(id);
  if (target == nullptr || id == pid() || id == tid_ || !isAtCallEntry()) {
    return target != nullptr;
  }
  KernelCall& call = currentCall();
  call.holdsLookup = true;
  call.heldIds.push_back(id);
  if (id == target->pid() || target->pid() == pid()) {
    return true;
  }
  // A thread that execs gives its id up by itself.
  call.exclusion = std::max(call.exclusion, NameGate::Access::Change);
  const std::optional<KernelCall>& theirs = target->state().call;
  return !theirs ||
         (theirs->original.raw.id != Sys::execve && theirs->original.raw.id != Sys::execveat);
}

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
  RawCall prepared = call;
  if (const std::optional<std::int64_t> result = prepareSpecialCall(*this, prepared)) {
    skipCall(*this, *result);
  } else {
    rewriteCall(*this, prepared);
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
