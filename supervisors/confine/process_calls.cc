// The calls that reach other processes, or make new ones.

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstring>

#include "judge.h"
#include "proc_facts.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr std::uint64_t kNamespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                      CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

// These are allowed if the target is in the tree.
constexpr Effect kAimed =
    Effect::OthersInspect | Effect::OthersReclaim | Effect::OthersSignal | Effect::OthersControl;

constexpr std::int64_t kIoprioWhoProcess = 1;
constexpr std::int64_t kScopeProcessGroup = 2;  // of PR_SCHED_CORE
constexpr std::int64_t kPidfdSignalProcessGroup = 4;

std::uint8_t targetOf(const CallInfo& call) { return static_cast<std::uint8_t>(call.targetArg); }

bool takesPidfd(const CallInfo& call) {
  return call.has(kAimed) && call.args[targetOf(call)].meaning == IntMeaning::Descriptor;
}

void judgeTarget(CallContext& context, std::int64_t pid) {
  if (pid <= 0 || context.isInTree(static_cast<int>(pid))) {
    return;
  }
  const CallInfo& call = context.call.info();
  // A child that has ended is no longer in the tree, but its parent may not know that yet.
  if (parentOfZombie(pid)) {
    // Its id may be another's by the time of the call. The uses of a pidfd are judged in turn.
    if (call.id != Sys::pidfd_open && !takesPidfd(call)) {
      context.verdict.answer = call.has(Effect::OthersSignal) ? 0 : -ESRCH;
    }
  } else if (::getpgid(static_cast<int>(pid)) < 0 && errno == ESRCH) {
    context.verdict.answer = -ESRCH;
  } else {
    context.forbidBecause("process " + std::to_string(pid) + " is outside the sandbox");
  }
}

void judgePid(CallContext& context) {
  judgeTarget(context, context.integer(targetOf(context.call.info())));
}

// The command shares its process group with whoever started it, so only the tree's part of a group
// gets the signal, as under Landlock.
void signalGroup(CallContext& context, int target) {
  const int self = context.runtime.pid();
  const int group = target == 0 ? ::getpgid(self) : -target;
  std::vector<int> members = context.runtime.treeProcesses();
  std::erase_if(members,
                [&](int pid) { return target == -1 ? pid == self : ::getpgid(pid) != group; });
  if (members.empty() && target != -1 && ::kill(-group, 0) == 0) {
    return context.forbidBecause("no process of group " + std::to_string(group) +
                                 " is inside the sandbox");
  }
  if (!context.hasLastWord()) {
    return;
  }
  // The signal may be the sender's end.
  std::ranges::partition(members, [&](int pid) { return pid != self; });
  std::int64_t result = -ESRCH;
  for (const int pid : members) {
    const std::int64_t one = context.runtime.makeCall(Sys::kill, {pid, context.integer(1)});
    result = result == 0 ? 0 : one;
  }
  context.verdict.answer = result;
}

void judgeKill(CallContext& context) {
  const std::int64_t target = context.integer(0);
  if (target > 0) {
    judgeTarget(context, target);
  } else if (target != INT_MIN && context.isEnforced) {
    signalGroup(context, static_cast<int>(target));
  }
}

// The first command of a pipeline may end before the next one joins its group.
bool isZombieOfTree(CallContext& context, int pid) {
  const std::optional<int> parent = parentOfZombie(pid);
  return parent && context.runtime.isInTree(*parent);
}

// When a background process reads the terminal, the kernel stops its whole group.
void judgeNewGroup(CallContext& context) {
  const auto group = static_cast<int>(context.integer(1));
  if (group <= 0 || group == context.integer(0) || context.runtime.isInTree(group) ||
      std::ranges::any_of(context.runtime.treeProcesses(),
                          [&](int pid) { return ::getpgid(pid) == group; }) ||
      isZombieOfTree(context, group)) {
    return;
  }
  context.forbid("may not join process group " + std::to_string(group) +
                 ", which is outside the sandbox");
}

// A directory of /proc serves as a pidfd too. Negative ones name the caller.
void judgePidfd(CallContext& context) {
  const std::int64_t fd =
      context.locked(context.call.arg<Integer>(targetOf(context.call.info()))).get();
  if (context.call.id() == Sys::pidfd_send_signal &&
      (context.integer(3) & kPidfdSignalProcessGroup) != 0) {
    return context.forbid("may not signal a process group through a pidfd");
  }
  if (fd < 0) {
    return;
  }
  const std::string facts = readProc(context.runtime.tid(), "fdinfo/" + std::to_string(fd));
  if (facts.find("\nPid:") == std::string::npos) {
    context.forbid("may name a process only by a pidfd", EBADF);
  } else if (const std::optional<std::uint64_t> pid = numberIn(facts, "Pid")) {
    // 0 is in another PID namespace.
    judgeTarget(context, std::max<std::int64_t>(static_cast<std::int64_t>(*pid), 1));
  } else {
    context.verdict.answer = -ESRCH;
  }
}

// On a terminal, O_ASYNC makes the whole foreground process group the receiver of SIGIO.
void judgeAsync(CallContext& context) {
  const Integer fd = context.locked(context.call.arg<Integer>(0));
  const FileFacts facts = context.runtime.descriptor(static_cast<int>(fd.get())).facts;
  if (!facts.exists) {
    context.verdict.answer = -EBADF;
  } else if (S_ISCHR(facts.mode)) {
    context.forbid("may not have a terminal send signals");
  }
}

void judgeAsyncRequest(CallContext& context) {
  if (context.integer(1) == FIOASYNC) {
    judgeAsync(context);
  }
}

void forbidGroupAsOwner(CallContext& context) {
  context.forbid("may direct a descriptor's signals only to one process, not to a group");
}

// The owner lies in memory that no lock reaches, so the call is made with a copy.
void judgeOwnerInMemory(CallContext& context) {
  std::string bytes(sizeof(f_owner_ex), '\0');
  if (context.runtime.readMemory(Address{static_cast<std::uint64_t>(context.integer(2))}, bytes) !=
      bytes.size()) {
    context.verdict.answer = -EFAULT;
    return;
  }
  f_owner_ex owner{};
  std::memcpy(&owner, bytes.data(), sizeof owner);
  if (owner.type == F_OWNER_PGRP) {
    return forbidGroupAsOwner(context);
  }
  judgeTarget(context, owner.pid);
  if (context.verdict.denials.empty() && !context.verdict.answer && context.hasLastWord()) {
    context.verdict.answer =
        context.runtime.makeCall(Sys::fcntl, {context.integer(0), F_SETOWN_EX, bytes});
  }
}

void judgeFcntl(CallContext& context) {
  const auto owner = static_cast<int>(context.integer(2));
  if (context.integer(1) == F_SETFL) {
    judgeAsync(context);
  } else if (context.integer(1) == F_SETOWN_EX) {
    judgeOwnerInMemory(context);
  } else if (owner >= 0) {
    judgeTarget(context, owner);
  } else {
    forbidGroupAsOwner(context);
  }
}

void judgeNamespaces(CallContext& context) {
  const std::uint64_t flags =
      context.call.id() == Sys::clone3
          ? context.locked(context.call.arg<Struct<clone_args>>(0)).get().flags
          : static_cast<std::uint64_t>(context.integer(0));
  if ((flags & (kNamespaces | CLONE_NEWTIME | CLONE_INTO_CGROUP)) != 0) {
    context.forbid("may not make namespaces");
  }
}

void judgePriority(CallContext& context) {
  const bool isOneProcess =
      context.integer(0) ==
      (context.call.id() == Sys::setpriority ? std::int64_t{PRIO_PROCESS} : kIoprioWhoProcess);
  if (isOneProcess) {
    judgeTarget(context, context.integer(1));
  } else {
    context.forbid("may not change the priority of a whole group or user");
  }
}

void judgeCoreScheduling(CallContext& context) {
  if (context.integer(0) != PR_SCHED_CORE) {
    return;
  }
  if (static_cast<int>(context.integer(3)) == kScopeProcessGroup) {
    context.forbid("may not change the scheduling of a whole group");
  } else {
    judgeTarget(context, static_cast<int>(context.integer(2)));
  }
}

}  // namespace

void addProcessCalls(Subscription& calls, const MonitorChecks& checks) {
  for (const CallInfo& call : callTable()) {
    if (takesPidfd(call)) {
      calls.add(call.id);
    } else if (call.has(checks.signals ? kAimed : kAimed & ~Effect::OthersSignal)) {
      calls.add(call.id, {{targetOf(call), Compare::NotEqual, 0}});  // 0 is the caller
    }
  }
  calls.add(Sys::clone, {{0, Compare::NotEqual, 0, kNamespaces}});
  calls.add(Sys::unshare, {{0, Compare::NotEqual, 0, kNamespaces | CLONE_NEWTIME}});
  calls.add(Sys::setpgid, {{1, Compare::NotEqual, 0}});
  for (const Sys id : {Sys::clone3, Sys::setpriority, Sys::ioprio_set}) {
    calls.add(id);
  }
  if (checks.signals) {
    calls.add(Sys::kill);
  }
  // Landlock's scope has missed signals that a descriptor sends to a process group.
  calls.add(Sys::fcntl, {{1, Compare::Equal, F_SETOWN}});
  calls.add(Sys::fcntl, {{1, Compare::Equal, F_SETOWN_EX}});
  calls.add(Sys::fcntl, {{1, Compare::Equal, F_SETFL}, {2, Compare::NotEqual, 0, O_ASYNC}});
  calls.add(Sys::ioctl, {{1, Compare::Equal, FIOASYNC}});
  calls.add(Sys::prctl, {{0, Compare::Equal, PR_SCHED_CORE}});
}

Judge processJudgeFor(const CallInfo& call) {
  switch (call.id) {
    case Sys::kill:
      return {Effect::OthersSignal | Effect::OthersGroup, judgeKill};
    case Sys::pidfd_send_signal:
      return {Effect::OthersSignal | Effect::OthersGroup, judgePidfd};
    case Sys::setpriority:
    case Sys::ioprio_set:
      return {Effect::OthersControl | Effect::OthersGroup, judgePriority};
    case Sys::setpgid:
      return {Effect::OthersGroup, judgeNewGroup};
    case Sys::fcntl:
      return {Effect::OthersVaries, judgeFcntl};
    case Sys::ioctl:
      return {Effect::OthersVaries, judgeAsyncRequest};
    case Sys::prctl:  // the monitor itself keeps it from changing /proc/self/exe
      return {Effect::NamesVaries | Effect::OthersVaries, judgeCoreScheduling};
    case Sys::clone:
    case Sys::clone3:
      return {Effect::OthersSpawn, judgeNamespaces};
    case Sys::unshare:
      return {Effect::NamesRoot, judgeNamespaces};
    default:
      break;
  }
  if (call.has(kAimed)) {
    return {kAimed, takesPidfd(call) ? judgePidfd : judgePid};
  }
  // With no argument, it cannot ask for a namespace.
  return {call.args.empty() ? Effect::OthersSpawn : Effect::None};
}

}  // namespace confine
