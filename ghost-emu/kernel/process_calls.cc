// Threads and processes: their start, their end and their properties.

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <vector>

#include "ghost-emu/kernel/guest_call.h"
#include "ghost-emu/loader/sparc_header.h"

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
          memory.write(flag == CLONE_PARENT_SETTID ? parentTid : childTid, &value, sizeof value);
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
  blockHostSignals();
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
  const bool isProcess =
      kind == kGuestChildSignal || (kind & ~CLONE_VM) == (kGuestChildSignal | CLONE_VFORK);
  return isProcess ? startProcess(call, request) : -EINVAL;
}

Result exitThread(GuestCall& call) {
  call.thread->exitCode = call.nextInt();
  return kRegistersSet;
}

Result exitProcess(GuestCall& call) { call.process->exit(call.nextInt()); }

Result setTidAddress(GuestCall& call) {
  call.thread->clearedAtExit = call.nextWord();
  return ::gettid();
}

std::vector<std::string> importStrings(const GuestCall& call, std::uint64_t address) {
  constexpr std::size_t kMaxString = 32 * kPageSize;
  constexpr std::size_t kMaxTotal = 6 << 20;
  std::vector<std::string> strings;
  for (std::size_t total = 0; address != 0; address += call.wordSize()) {
    const std::uint64_t pointer = call.read(address, call.wordSize()).takeWord();
    if (pointer == 0) {
      break;
    }
    total += strings.emplace_back(call.string(pointer, kMaxString, E2BIG)).size() + sizeof pointer;
    if (total > kMaxTotal) {
      throw CallError{E2BIG};
    }
  }
  return strings;
}

std::vector<const char*> pointersTo(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), &std::string::c_str);
  return pointers;
}

// The checks that must fail the call, rather than the emulator that would replace this one.
void requireRunnable(const GuestProcess& process, const std::string& path) try {
  if (::faccessat(AT_FDCWD, path.c_str(), X_OK, AT_EACCESS) != 0) {
    throw CallError{errno};
  }
  const ElfFile program(path);
  if (!program.interpreter.empty()) {
    const ElfFile interpreter(
        Sysroot(process.options.sysroot, program.is64).translate(program.interpreter));
  }
} catch (const LoadError& error) {
  throw CallError{error.code()};
}

// A SPARC program gets a new emulator with the same options. Any other is the host's to run.
template <bool hasDirectory>
Result execute(GuestCall& call) {
  GuestProcess& process = *call.process;
  const int directory = hasDirectory ? call.nextDescriptor() : AT_FDCWD;
  const std::string path = call.nextPath();
  Options options = process.options;
  options.arguments = importStrings(call, call.nextWord());
  std::vector<std::string> environment = importStrings(call, call.nextWord());
  const int flags = hasDirectory ? call.nextInt() : 0;

  options.program = path;
  if (directory != AT_FDCWD && !path.starts_with('/')) {
    options.program = descriptorTarget(directory) +
                      (path.empty() && (flags & AT_EMPTY_PATH) != 0 ? "" : "/" + path);
  }
  // Also keeps a fork or a native program from getting our descriptors while they are inheritable.
  const std::scoped_lock lock(process.supervision.mutex());
  if (!isSparcFile(options.program)) {
    const std::vector<const char*> argv = pointersTo(options.arguments);
    const std::vector<const char*> envp = pointersTo(environment);
    return hasDirectory
               ? call.host(SYS_execveat, directory, path.c_str(), argv.data(), envp.data(), flags)
               : call.host(SYS_execve, path.c_str(), argv.data(), envp.data());
  }
  requireRunnable(process, options.program);
  for (std::string& variable : environment) {
    if (variable.starts_with("LD_") || variable.starts_with(kHiddenVariablePrefix) ||
        variable.starts_with(kSysrootVariable)) {
      variable.insert(0, kHiddenVariablePrefix);
    }
  }
  std::vector<std::string> words = options.words();
  words.insert(words.begin(), process.emulator);
  const auto markOwn = [&](int descriptorFlags) {
    for (const int fd : options.ownDescriptors) {
      ::fcntl(fd, F_SETFD, descriptorFlags);
    }
  };
  markOwn(0);
  const Result result = call.host(SYS_execve, process.emulator.c_str(), pointersTo(words).data(),
                                  pointersTo(environment).data());
  markOwn(FD_CLOEXEC);
  return result;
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
  if (result == 0 && given[2] != 0) {
    call.write(given[2], packSignalInfo(info, call.wordSize()).bytes());
  }
  if (result == 0 && given[4] != 0) {
    call.deliver(kUsageLayout, &usage, given[4]);
  }
  return result;
}

Result limit(GuestCall& call, int pid, int resource, std::uint64_t given, std::uint64_t into,
             bool isWide) {
  constexpr int kGuestFiles = 6;
  constexpr int kGuestProcesses = 7;
  if (resource == kGuestFiles || resource == kGuestProcesses) {
    resource = resource == kGuestFiles ? RLIMIT_NOFILE : RLIMIT_NPROC;
  }
  const char* layout = isWide ? "qq" : "LL";
  const rlim_t infinity = isWide ? RLIM_INFINITY : INT32_MAX;
  std::array<rlim_t, 2> wanted{};
  std::array<rlim_t, 2> old{};
  if (given != 0) {
    call.import(layout, given, wanted.data());
    std::ranges::replace(wanted, infinity, RLIM_INFINITY);
    // It would count the reservation, and so stop the emulator.
    if (resource == RLIMIT_AS && wanted[0] != RLIM_INFINITY) {
      return -EPERM;
    }
  }
  const Result result =
      call.host(SYS_prlimit64, pid, resource, given != 0 ? wanted.data() : nullptr, old.data());
  if (result == 0 && into != 0) {
    old = {std::min(old[0], infinity), std::min(old[1], infinity)};
    call.deliver(layout, old.data(), into);
  }
  return result;
}

Result getLimit(GuestCall& call) {
  return limit(call, 0, call.nextInt(), 0, call.arguments[1], call.is64());
}

Result setLimit(GuestCall& call) {
  return limit(call, 0, call.nextInt(), call.arguments[1], 0, call.is64());
}

Result changeLimit(GuestCall& call) {
  const int pid = call.nextInt();
  return limit(call, pid, call.nextInt(), call.arguments[2], call.arguments[3], true);
}

template <long number>
Result groups(GuestCall& call) {
  const int count = call.nextInt();
  if (count < 0 || (number == SYS_setgroups && count > NGROUPS_MAX)) {
    return -EINVAL;
  }
  std::vector<gid_t> ids(std::min(count, NGROUPS_MAX));
  if (number == SYS_setgroups) {
    call.import(std::string(ids.size(), 'w'), call.nextWord(), ids.data());
  }
  const Result result = call.host(number, ids.size(), ids.data());
  if (number == SYS_getgroups && count > 0 && result > 0) {
    call.deliver(std::string(result, 'w'), ids.data(), call.nextWord());
  }
  return result;
}

template <long number>
Result affinity(GuestCall& call) {
  constexpr std::uint64_t kMaxSize = 1024;
  const int pid = call.nextInt();
  const std::size_t size = std::min(call.nextWord(), kMaxSize) & ~(call.wordSize() - 1);
  std::string bits =
      number == SYS_sched_setaffinity ? call.importBits(call.arguments[2], size) : "";
  bits.resize((size + sizeof(long) - 1) & ~(sizeof(long) - 1));
  const Result result = call.host(number, pid, bits.size(), bits.data());
  if (result <= 0) {
    return result;
  }
  bits.resize(std::min<std::size_t>(result, size));
  call.deliverBits(bits, call.arguments[2]);
  return static_cast<Result>(bits.size());
}

Result controlProcess(GuestCall& call) {
  constexpr std::size_t kNameSize = 16;
  const int option = call.nextInt();
  const std::uint64_t value = call.nextWord();
  switch (option) {
    case PR_SET_NAME:
      return call.host(SYS_prctl, option, call.string(value).c_str());
    case PR_GET_NAME:
      return call.host(SYS_prctl, option, call.buffer(value, kNameSize));
    case PR_SET_PDEATHSIG:
      return call.host(SYS_prctl, option, hostSignal(static_cast<int>(value)));
    case PR_GET_DUMPABLE:
    case PR_SET_DUMPABLE:
    case PR_GET_KEEPCAPS:
    case PR_SET_KEEPCAPS:
    case PR_GET_NO_NEW_PRIVS:
    case PR_SET_NO_NEW_PRIVS:
    case PR_SET_CHILD_SUBREAPER:
    case PR_CAPBSET_READ:
    case PR_CAPBSET_DROP:
      return call.host(SYS_prctl, option, value);
    default:
      return -EINVAL;
  }
}

Result describeSystem(GuestCall& call) {
  utsname names{};
  const Result result = call.host(SYS_uname, &names);
  if (result == 0) {
    std::strncpy(names.machine, "sparc64", sizeof names.machine);
    call.write(call.nextWord(), {reinterpret_cast<const char*>(&names), sizeof names});
  }
  return result;
}

Result describeLoad(GuestCall& call) {
  struct sysinfo info{};
  const Result result = call.host(SYS_sysinfo, &info);
  if (result == 0) {
    // In pages, the sizes fit into 32 bits.
    for (auto* size : {&info.totalram, &info.freeram, &info.sharedram, &info.bufferram,
                       &info.totalswap, &info.freeswap}) {
      *size = *size * info.mem_unit / kPageSize;
    }
    info.mem_unit = kPageSize;
    call.deliver("lLLLLLLLLLhhLLw", &info, call.nextWord());
  }
  return result;
}

constexpr CallRow kProcessCalls[] = {
    {2, fork},
    {66, fork},
    {217, clone},
    {1, exitThread},
    {188, exitProcess},
    {166, setTidAddress},
    {59, execute<false>},
    {350, execute<true>},
    {7, waitForChild<true>, Sleep::Restarts},
    {212, waitForChild<false>, Sleep::Restarts},
    {279, waitById, Sleep::Restarts},
    {144, getLimit},
    {145, setLimit},
    {331, changeLimit},
    {79, groups<SYS_getgroups>, Sleep::Never, Abis::Only64},
    {115, groups<SYS_getgroups>, Sleep::Never, Abis::Only32},
    {80, groups<SYS_setgroups>, Sleep::Never, Abis::Only64},
    {82, groups<SYS_setgroups>, Sleep::Never, Abis::Only32},
    {260, affinity<SYS_sched_getaffinity>},
    {261, affinity<SYS_sched_setaffinity>},
    {147, controlProcess},
    {189, describeSystem},
    {214, describeLoad},
};

}  // namespace

std::span<const CallRow> processCalls() { return kProcessCalls; }

}  // namespace chaperone::ghost
