#include "arch/linux/task/seize.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "arch/linux/host/proc_files.h"
#include "chaperone/descriptor.h"
#include "runtime/base/elf_reader.h"

namespace chaperone {
namespace {

constexpr std::string_view kUnknownAbi = "32-bit programs cannot be supervised on this processor";

bool knowsNarrowAbi() {
  return std::ranges::any_of(abiTables(), [](const AbiTable& abi) { return abi.wordSize == 4; });
}

bool runsNarrowProgram(int pid) {
  const Descriptor file(::open(fmt::format("/proc/{}/exe", pid).c_str(), O_RDONLY | O_CLOEXEC));
  const std::optional<GElf_Ehdr> header = ElfReader(file.get()).header();
  return header && header->e_ident[EI_CLASS] == ELFCLASS32;
}

int tracerOf(int tid) { return static_cast<int>(statusNumber(tid, "TracerPid").value_or(0)); }

std::string explainRefusal(Kernel& kernel, int tid, int error, bool isOurOwn) {
  if (const int tracer = tracerOf(tid); tracer != 0) {
    return fmt::format("process {} already traces it, and there can be only one tracer", tracer);
  }
  if (error == ESRCH) {
    return "there is no such process";
  }
  if (kernel.stateOf(tid) == 'Z') {
    return "it has ended";
  }
  const std::uint64_t scope =
      numberAt(readSmallFile("/proc/sys/kernel/yama/ptrace_scope")).value_or(0);
  if (scope > (isOurOwn ? 1 : 0)) {
    return fmt::format("ptrace is restricted by kernel.yama.ptrace_scope={}; lower it{}", scope,
                       scope < 3 ? ", or run as root" : "");
  }
  return fmt::format("ptrace was refused ({}); {}", std::strerror(error),
                     isOurOwn ? "in a container, allow ptrace in its seccomp profile"
                              : "it must be a dumpable process of your own, or you must be root");
}

}  // namespace

Task& seizeLauncher(Tree& tree, int pid, const Subscription& filtered) {
  if (const int error = tree.kernel->seize(pid, {.isOwner = true, .stopsAtEnd = pid == 1});
      error != 0) {
    throw Error(fmt::format("cannot trace the command: {}",
                            explainRefusal(*tree.kernel, pid, error, true)));
  }
  return tree.tasks.addFirst(tree, pid, pid, {.watched = std::make_shared<Subscription>(filtered)});
}

void killIfOfUnknownAbi(Task& task) {
  const std::optional<CallStop> stop = knowsNarrowAbi() ? std::nullopt : task.callStop();
  if (stop && stop->abi == nullptr) {
    task.sendSignal(SIGKILL);
    task.tree().notices.push_back({task.pid(), Action::Kill, std::string(kUnknownAbi)});
  }
}

void traceEnd(Task& task) {
  if (!task.tree().isAttached && !task.isGone()) {
    task.kernel().setOptions(task.tid(), {.isOwner = true, .stopsAtEnd = true});
  }
}

Task& seizeRunning(Tree& tree, int pid) {
  pid = static_cast<int>(statusNumber(pid, "Tgid").value_or(pid));
  if (!knowsNarrowAbi() && runsNarrowProgram(pid)) {
    throw Error(fmt::format("cannot attach to process {}: {}", pid, kUnknownAbi));
  }
  const auto everything = std::make_shared<const Subscription>(Subscription::everything());
  Task* first = nullptr;
  int error = ::kill(pid, 0) != 0 && errno == EPERM ? EPERM : ESRCH;  // hidepid shows no thread
  // A thread that we have not reached yet may be making more.
  for (bool foundMore = true; std::exchange(foundMore, false);) {
    for (const int tid : listNumbers(fmt::format("/proc/{}/task", pid))) {
      if (tree.tasks.find(tid) != nullptr) {
        continue;
      }
      // Nothing else tells of a leader that leaves before its threads, and will never stop again.
      if (const int refusal = tree.kernel->seize(tid, {.stopsAtEnd = true}); refusal != 0) {
        error = refusal;
        const char state = tree.kernel->stateOf(tid);
        if (first != nullptr && state != 'Z' && state != 'X' && tracerOf(tid) != ::getpid()) {
          throw Error(fmt::format("cannot attach to thread {} of process {}: {}", tid, pid,
                                  explainRefusal(*tree.kernel, tid, error, false)));
        }
        continue;
      }
      foundMore = true;
      if (first != nullptr) {
        tree.tasks.addThread(*first, tid);
      } else {
        first = &tree.tasks.addFirst(
            tree, pid, tid,
            {.watched = everything, .unfiltered = everything, .mayAddFilter = false});
      }
    }
  }
  if (first == nullptr) {
    throw Error(fmt::format("cannot attach to process {}: {}", pid,
                            explainRefusal(*tree.kernel, pid, error, false)));
  }
  return *first;
}

void noticeIfStuck(const Task& thread) {
  const char state = thread.schedulerState();
  if (state != 'D' && state != 't' && state != 'T') {
    return;
  }
  const std::optional<std::uint64_t> number = numberAt(thread.procFile("syscall"));
  const AbiTable& abi = runsNarrowProgram(thread.pid()) ? abiTables().back() : abiTables().front();
  const AbiCall* row = number ? findAbiCall(abi, static_cast<int>(*number), 0) : nullptr;
  thread.tree().notices.push_back(
      {thread.pid(), Action::Note,
       fmt::format("thread {} {}{}{}", thread.tid(),
                   state == 'D' ? "sleeps uninterruptibly" : "is stopped by a signal",
                   row != nullptr ? " in " : "", row != nullptr ? callInfo(row->id).name : "")});
}

}  // namespace chaperone
