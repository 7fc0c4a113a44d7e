// Threads and processes: their start and their end.

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "ghost-emu/kernel/guest_call.h"
#include "ghost-emu/kernel/host_files.h"
#include "ghost-emu/kernel/owned_futexes.h"

namespace chaperone::ghost {
namespace {

constexpr std::uint64_t kGuestChildSignal = 20;
constexpr std::uint64_t kThreadFlags =
    CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
constexpr std::uint64_t kOptionalFlags = CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID |
                                         CLONE_CHILD_CLEARTID | CLONE_SYSVSEM | CLONE_DETACHED;
constexpr std::size_t kHostStackSize = 8 << 20;
constexpr int kSetIdSignal = 33;

struct CloneRequest {
  std::uint64_t flags;
  std::uint64_t stack = 0;
  std::uint64_t parentTid = 0;
  std::uint64_t threadPointer = 0;
  std::uint64_t childTid = 0;

  // As in the kernel, a bad address does not fail the call.
  void storeId(const AddressSpace& memory, std::uint64_t flag, int id) const {
    const int value = bigEndian(id);
    if ((flags & flag) != 0) {
      std::ignore =
          memory.write(flag == CLONE_CHILD_SETTID ? childTid : parentTid, &value, sizeof value);
    }
  }

  // The second result tells the child from the parent.
  void applyTo(GuestThread& child) const {
    child.cpu.reg(kO1) = 1;
    if (stack != 0) {
      child.cpu.reg(kSp) = stack;
    }
    if ((flags & CLONE_SETTLS) != 0) {
      child.cpu.reg(kG7) = threadPointer;
    }
    child.clearedAtExit = (flags & CLONE_CHILD_CLEARTID) != 0 ? childTid : 0;
  }
};

// Shared by the two threads until both are done with it.
struct Launch {
  CloneRequest request;
  GuestThread* thread;
  SignalSet mask;
  std::uint64_t fsr;
  std::atomic<int> tid = 0;
  std::atomic<bool> mayRun = false;
};

void* runLaunched(void* argument) {
  const std::unique_ptr<std::shared_ptr<Launch>> owner(
      static_cast<std::shared_ptr<Launch>*>(argument));
  Launch& launch = **owner;
  GuestThread& thread = *launch.thread;
  thread.inbox.open(launch.mask);
  thread.cpu.fpu.setFsr(launch.fsr);
  launch.tid = ::gettid();
  launch.tid.notify_one();
  launch.mayRun.wait(false);
  thread.process->runThread(thread);
  return nullptr;
}

Result startThread(GuestCall& call, const CloneRequest& request) {
  GuestThread& parent = *call.thread;
  GuestProcess& process = *call.process;
  process.supervision.expectThreads();
  GuestThread& child = process.addThread();
  std::copy_n(&parent.cpu.reg(0), kI7 + 1, &child.cpu.reg(0));
  child.cpu.fpu = parent.cpu.fpu;
  child.cpu.y = parent.cpu.y;
  child.cpu.asi = parent.cpu.asi;
  child.cpu.jumpTo(parent.cpu.npc);
  child.cpu.reg(kO0) = 0;
  request.applyTo(child);

  const auto launch =
      std::make_shared<Launch>(request, &child, parent.inbox.mask(), parent.cpu.fpu.fsr());
  auto* argument = new std::shared_ptr(launch);
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  ::pthread_attr_setstacksize(&attributes, kHostStackSize);
  blockHostSignalsAndFaults();
  pthread_t handle{};
  const int error = ::pthread_create(&handle, &attributes, runLaunched, argument);
  ::pthread_attr_destroy(&attributes);
  // Our C library takes this signal over when it makes its first thread.
  process.setAction(kSetIdSignal, process.action(kSetIdSignal));
  parent.inbox.setMask(parent.inbox.mask());
  if (error != 0) {
    delete argument;
    process.removeThread(child);
    return -error;
  }
  launch->tid.wait(0);
  request.storeId(process.memory, CLONE_PARENT_SETTID, launch->tid);
  request.storeId(process.memory, CLONE_CHILD_SETTID, launch->tid);
  launch->mayRun = true;
  launch->mayRun.notify_one();
  parent.cpu.reg(kO1) = 0;
  return launch->tid;
}

// A vfork child gets a copy of the memory, like any other.
Result startProcess(GuestCall& call, const CloneRequest& request) {
  Cpu& cpu = call.thread->cpu;
  if (request.stack != 0) {
    cpu.windows.flush();
  }
  const int parent = ::getpid();
  const int child = call.process->fork(*call.thread);
  if (child == 0) {
    request.applyTo(*call.thread);
    request.storeId(*call.memory, CLONE_CHILD_SETTID, ::getpid());
    return parent;
  }
  if (child > 0) {
    request.storeId(*call.memory, CLONE_PARENT_SETTID, child);
    if ((request.flags & CLONE_PIDFD) != 0) {
      const Result fd = call.host(SYS_pidfd_open, child, 0);
      request.storeId(*call.memory, CLONE_PIDFD, fd < 0 ? -1 : static_cast<int>(fd));
    }
    cpu.reg(kO1) = 0;
  }
  return child;
}

Result fork(GuestCall& call) { return startProcess(call, {kGuestChildSignal}); }

Result clone(GuestCall& call) {
  const CloneRequest request{call.nextWord() & UINT32_MAX, call.nextWord(), call.nextWord(),
                             call.nextWord(), call.nextWord()};
  const std::uint64_t kind = request.flags & ~kOptionalFlags;
  if ((kind & ~CSIGNAL) == kThreadFlags) {
    return startThread(call, request);
  }
  // These two would store their results in the same place.
  const std::uint64_t rest =
      (request.flags & CLONE_PARENT_SETTID) != 0 ? kind : kind & ~CLONE_PIDFD;
  const bool isProcess =
      rest == kGuestChildSignal || (rest & ~CLONE_VM) == (kGuestChildSignal | CLONE_VFORK);
  return isProcess ? startProcess(call, request) : -EINVAL;
}

Result exitThread(GuestCall& call) {
  call.thread->exitCode = call.nextInt();
  return kRegistersSet;
}

Result exitProcess(GuestCall& call) {
  releaseRobustFutexes(*call.thread);
  call.process->exit(call.nextInt());
}

Result setTidAddress(GuestCall& call) {
  call.thread->clearedAtExit = call.nextWord();
  return ::gettid();
}

template <bool hasUsage>
Result waitForChild(GuestCall& call) {
  const int pid = call.nextInt();
  const std::uint64_t statusInto = call.nextWord();
  const int flags = call.nextInt();
  const std::uint64_t usageInto = hasUsage ? call.nextWord() : 0;
  int status = 0;
  rusage usage{};
  const Result result = call.host(SYS_wait4, pid, &status, flags, &usage);
  status = guestWaitStatus(status);
  if (result > 0 && statusInto != 0) {
    call.deliver("w", &status, statusInto);
  }
  if (result > 0 && usageInto != 0) {
    call.deliver(kUsageLayout, &usage, usageInto);
  }
  return result;
}

Result waitById(GuestCall& call) {
  const GuestCall::Arguments& given = call.arguments;
  siginfo_t info{};
  rusage usage{};
  const Result result = call.host(SYS_waitid, given[0], given[1], &info, given[3], &usage);
  // Also after an error, as the kernel does.
  if (result != kNotStarted && given[2] != 0) {
    call.write(given[2], packSignalInfo(info, call.wordSize()).bytes());
  }
  if (result == 0 && given[4] != 0) {
    call.deliver(kUsageLayout, &usage, given[4]);
  }
  return result;
}

// The other process may be this one or a fork of it, with the emulator's own descriptors.
Result copyDescriptor(GuestCall& call) {
  call.process->hasRecordFiles = true;
  return closeIfMemoryFile(performPlainCall(call, SYS_pidfd_getfd, "f f i"));
}

constexpr CallRow kProcessCalls[] = {
    {2, fork},
    {66, fork},
    {217, clone},
    {1, exitThread},
    {188, exitProcess},
    {166, setTidAddress},
    {7, waitForChild<true>, Sleep::Restarts},
    {212, waitForChild<false>, Sleep::Restarts},
    {279, waitById, Sleep::Restarts},
    {438, copyDescriptor},
};

}  // namespace

std::span<const CallRow> processCalls() { return kProcessCalls; }

}  // namespace chaperone::ghost
