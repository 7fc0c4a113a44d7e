// The calls that reach other processes, or parts of the system that are not files or sockets.

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstring>

#include "judge.h"
#include "paths.h"

namespace confine {
namespace {

using namespace chaperone;

// Besides the classes `system` and `ipc`. The monitor itself refuses io_uring.
constexpr std::array kForbidden{Sys::ptrace,
                                Sys::pidfd_getfd,
                                Sys::setns,
                                Sys::listns,
                                Sys::add_key,
                                Sys::request_key,
                                Sys::keyctl,
                                Sys::userfaultfd,
                                Sys::fanotify_init,
                                Sys::perf_event_open,
                                Sys::lsm_set_self_attr,
                                Sys::kcmp,
                                Sys::vm86,
                                Sys::vm86old};

constexpr std::uint64_t kNamespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                      CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

// Their first argument is a process or thread, or 0 for the caller.
constexpr std::array kAimed{Sys::pidfd_open,         Sys::process_vm_readv,  Sys::process_vm_writev,
                            Sys::prlimit64,          Sys::sched_setparam,    Sys::sched_setattr,
                            Sys::sched_setscheduler, Sys::sched_setaffinity, Sys::migrate_pages,
                            Sys::move_pages,         Sys::get_robust_list};
constexpr std::array kAimedSignals{Sys::tkill, Sys::tgkill, Sys::rt_sigqueueinfo,
                                   Sys::rt_tgsigqueueinfo};
constexpr std::array kPidfdCalls{Sys::pidfd_send_signal, Sys::process_madvise,
                                 Sys::process_mrelease};

constexpr std::int64_t kIoprioWhoProcess = 1;
constexpr std::int64_t kScopeProcessGroup = 2;  // of PR_SCHED_CORE
constexpr std::int64_t kPidfdSignalProcessGroup = 4;
constexpr std::size_t kProcFileSize = 4096;

bool isAmong(Sys id, std::span<const Sys> calls) {
  return std::ranges::find(calls, id) != calls.end();
}

bool isForbidden(const CallInfo& call) {
  const auto classes = callClasses();
  for (std::size_t i = 0; i < classes.size(); ++i) {
    if ((call.classes & (1U << i)) != 0 &&
        (classes[i].name == "system" || classes[i].name == "ipc")) {
      return true;
    }
  }
  return isAmong(call.id, kForbidden);
}

// A child that has ended is no longer in the tree, but its parent may not know that yet.
bool isZombie(std::int64_t pid) {
  const std::string status = readStart("/proc/" + std::to_string(pid) + "/status", kProcFileSize);
  return status.find("\nState:\tZ") != std::string::npos &&
         status.find("\nThreads:\t1\n") != std::string::npos;
}

void judgeTarget(Hearing& hearing, std::int64_t pid) {
  if (pid <= 0 || hearing.isInTree(static_cast<int>(pid))) {
    return;
  }
  const Sys id = hearing.call.id();
  if (isZombie(pid)) {
    // Its id may be another's by the time of the call. The uses of a pidfd are judged in turn.
    if (id != Sys::pidfd_open && !isAmong(id, kPidfdCalls)) {
      hearing.verdict.answer = id == Sys::kill || isAmong(id, kAimedSignals) ? 0 : -ESRCH;
    }
  } else if (::getpgid(static_cast<int>(pid)) < 0 && errno == ESRCH) {
    hearing.verdict.answer = -ESRCH;
  } else {
    hearing.forbid("process " + std::to_string(pid) + " is outside the sandbox");
  }
}

// The command shares its process group with whoever started it, so only the tree's part of a group
// gets the signal, as under Landlock.
void signalGroup(Hearing& hearing, int target) {
  const int self = hearing.runtime.pid();
  const int group = target == 0 ? ::getpgid(self) : -target;
  std::vector<int> members = hearing.runtime.treeProcesses();
  std::erase_if(members,
                [&](int pid) { return target == -1 ? pid == self : ::getpgid(pid) != group; });
  if (members.empty() && target != -1 && ::kill(-group, 0) == 0) {
    return hearing.forbid("no process of group " + std::to_string(group) +
                          " is inside the sandbox");
  }
  if (!hearing.hasLastWord()) {
    return;
  }
  // The signal may be the sender's end.
  std::ranges::partition(members, [&](int pid) { return pid != self; });
  std::int64_t result = -ESRCH;
  for (const int pid : members) {
    const std::int64_t one = hearing.runtime.makeCall(Sys::kill, {pid, hearing.integer(1)});
    result = result == 0 ? 0 : one;
  }
  hearing.verdict.answer = result;
}

void judgeKill(Hearing& hearing) {
  const std::int64_t target = hearing.integer(0);
  if (target > 0) {
    judgeTarget(hearing, target);
  } else if (target != INT_MIN && hearing.isEnforced) {
    signalGroup(hearing, static_cast<int>(target));
  }
}

// The first command of a pipeline may end before the next one joins its group.
bool isZombieOfTree(Hearing& hearing, int pid) {
  const std::string status = readStart("/proc/" + std::to_string(pid) + "/status", kProcFileSize);
  return isZombie(pid) && std::ranges::any_of(hearing.runtime.treeProcesses(), [&](int parent) {
           return status.find("\nPPid:\t" + std::to_string(parent) + "\n") != std::string::npos;
         });
}

// When a background process reads the terminal, the kernel stops its whole group.
void judgeNewGroup(Hearing& hearing) {
  const auto group = static_cast<int>(hearing.integer(1));
  if (group <= 0 || group == hearing.integer(0) || hearing.runtime.isInTree(group) ||
      std::ranges::any_of(hearing.runtime.treeProcesses(),
                          [&](int pid) { return ::getpgid(pid) == group; }) ||
      isZombieOfTree(hearing, group)) {
    return;
  }
  hearing.forbid("may not join process group " + std::to_string(group) +
                 ", which is outside the sandbox");
}

// A directory of /proc serves as a pidfd too. Negative ones name the caller.
void judgePidfd(Hearing& hearing) {
  const std::int64_t fd = hearing.locked(hearing.call.arg<Integer>(0)).get();
  if (hearing.call.id() == Sys::pidfd_send_signal &&
      (hearing.integer(3) & kPidfdSignalProcessGroup) != 0) {
    return hearing.forbid("may not signal a process group through a pidfd");
  }
  if (fd < 0) {
    return;
  }
  const std::string facts =
      readStart("/proc/" + std::to_string(hearing.runtime.tid()) + "/fdinfo/" + std::to_string(fd),
                kProcFileSize);
  constexpr std::string_view kKey = "\nPid:\t";
  const std::size_t start = facts.find(kKey);
  if (start == std::string::npos) {
    return hearing.forbid("may name a process only by a pidfd", EBADF);
  }
  const std::string_view rest = std::string_view(facts).substr(start + kKey.size());
  if (const int pid = parseNumber(rest.substr(0, rest.find('\n')), INT_MAX).value_or(-1); pid < 0) {
    hearing.verdict.answer = -ESRCH;
  } else {
    judgeTarget(hearing, pid == 0 ? 1 : pid);  // 0 is in another PID namespace
  }
}

// On a terminal, O_ASYNC makes the whole foreground process group the receiver of SIGIO.
void judgeAsync(Hearing& hearing) {
  const Integer fd = hearing.locked(hearing.call.arg<Integer>(0));
  const FileFacts facts = hearing.runtime.descriptor(static_cast<int>(fd.get())).facts;
  if (!facts.exists) {
    hearing.verdict.answer = -EBADF;
  } else if (S_ISCHR(facts.mode)) {
    hearing.forbid("may not have a terminal send signals");
  }
}

void forbidGroupAsOwner(Hearing& hearing) {
  hearing.forbid("may direct a descriptor's signals only to one process, not to a group");
}

// The owner lies in memory that no lock reaches, so the call is made with a copy.
void judgeOwnerInMemory(Hearing& hearing) {
  std::string bytes(sizeof(f_owner_ex), '\0');
  if (hearing.runtime.readMemory(Address{static_cast<std::uint64_t>(hearing.integer(2))}, bytes) !=
      bytes.size()) {
    hearing.verdict.answer = -EFAULT;
    return;
  }
  f_owner_ex owner{};
  std::memcpy(&owner, bytes.data(), sizeof owner);
  if (owner.type == F_OWNER_PGRP) {
    return forbidGroupAsOwner(hearing);
  }
  judgeTarget(hearing, owner.pid);
  if (hearing.verdict.denials.empty() && !hearing.verdict.answer && hearing.hasLastWord()) {
    hearing.verdict.answer =
        hearing.runtime.makeCall(Sys::fcntl, {hearing.integer(0), F_SETOWN_EX, bytes});
  }
}

void judgeFcntl(Hearing& hearing) {
  const auto owner = static_cast<int>(hearing.integer(2));
  if (hearing.integer(1) == F_SETFL) {
    judgeAsync(hearing);
  } else if (hearing.integer(1) == F_SETOWN_EX) {
    judgeOwnerInMemory(hearing);
  } else if (owner >= 0) {
    judgeTarget(hearing, owner);
  } else {
    forbidGroupAsOwner(hearing);
  }
}

void judgeNamespaces(Hearing& hearing) {
  const std::uint64_t flags =
      hearing.call.id() == Sys::clone3
          ? hearing.locked(hearing.call.arg<Struct<clone_args>>(0)).get().flags
          : static_cast<std::uint64_t>(hearing.integer(0));
  if ((flags & (kNamespaces | CLONE_NEWTIME | CLONE_INTO_CGROUP)) != 0) {
    hearing.forbid("may not make namespaces");
  }
}

void judgePriority(Hearing& hearing) {
  const bool isOneProcess =
      hearing.integer(0) ==
      (hearing.call.id() == Sys::setpriority ? std::int64_t{PRIO_PROCESS} : kIoprioWhoProcess);
  if (isOneProcess) {
    judgeTarget(hearing, hearing.integer(1));
  } else {
    hearing.forbid("may not change the priority of a whole group or user");
  }
}

void judgeCoreScheduling(Hearing& hearing) {
  if (static_cast<int>(hearing.integer(3)) == kScopeProcessGroup) {
    hearing.forbid("may not change the scheduling of a whole group");
  } else {
    judgeTarget(hearing, static_cast<int>(hearing.integer(2)));
  }
}

}  // namespace

void addProcessCalls(Subscription& calls, const Duties& duties) {
  for (const CallInfo& call : callTable()) {
    if (isForbidden(call) || isAmong(call.id, kPidfdCalls)) {
      calls.add(call.id);
    } else if (isAmong(call.id, kAimed) || (duties.signals && isAmong(call.id, kAimedSignals))) {
      calls.add(call.id, {{0, Compare::NotEqual, 0}});
    }
  }
  calls.add(Sys::clone, {{0, Compare::NotEqual, 0, kNamespaces}});
  calls.add(Sys::unshare, {{0, Compare::NotEqual, 0, kNamespaces | CLONE_NEWTIME}});
  calls.add(Sys::setpgid, {{1, Compare::NotEqual, 0}});
  for (const Sys id : {Sys::clone3, Sys::setpriority, Sys::ioprio_set}) {
    calls.add(id);
  }
  if (duties.signals) {
    calls.add(Sys::kill);
  }
  // Landlock's scope has missed signals that a descriptor sends to a process group.
  calls.add(Sys::fcntl, {{1, Compare::Equal, F_SETOWN}});
  calls.add(Sys::fcntl, {{1, Compare::Equal, F_SETOWN_EX}});
  calls.add(Sys::fcntl, {{1, Compare::Equal, F_SETFL}, {2, Compare::NotEqual, 0, O_ASYNC}});
  calls.add(Sys::ioctl, {{1, Compare::Equal, FIOASYNC}});
  calls.add(Sys::prctl, {{0, Compare::Equal, PR_SCHED_CORE}});
}

void judgeProcessCall(Hearing& hearing) {
  const Sys id = hearing.call.id();
  if (isAmong(id, kAimed) || isAmong(id, kAimedSignals)) {
    judgeTarget(hearing, hearing.integer(0));
  } else if (isAmong(id, kPidfdCalls)) {
    judgePidfd(hearing);
  } else if (id == Sys::kill) {
    judgeKill(hearing);
  } else if (id == Sys::setpgid) {
    judgeNewGroup(hearing);
  } else if (id == Sys::fcntl) {
    judgeFcntl(hearing);
  } else if (id == Sys::ioctl && hearing.integer(1) == FIOASYNC) {
    judgeAsync(hearing);
  } else if (id == Sys::clone || id == Sys::clone3 || id == Sys::unshare) {
    judgeNamespaces(hearing);
  } else if (id == Sys::setpriority || id == Sys::ioprio_set) {
    judgePriority(hearing);
  } else if (id == Sys::prctl && hearing.integer(0) == PR_SCHED_CORE) {
    judgeCoreScheduling(hearing);
  } else if (isForbidden(hearing.call.info())) {
    hearing.forbid("may not call " + std::string(hearing.call.info().name));
  }
}

}  // namespace confine
