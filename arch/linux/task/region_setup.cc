#include "arch/linux/task/region_setup.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/task_memory.h"
#include "arch/linux/task/tree.h"
#include "runtime/backend/program_memory.h"

namespace chaperone {
namespace {

constexpr std::string_view kRegionName{"chaperone", sizeof "chaperone"};

[[noreturn]] void fail(std::string_view step, int error) {
  throw Error(fmt::format("{}: {}", step, std::strerror(error)));
}

std::int64_t require(const InjectedCall& call, std::string_view step) {
  const std::int64_t result = call.resultOrThrow();
  if (const int error = errorIn(result); error != 0) {
    fail(step, error);
  }
  return result;
}

std::string descriptorFile(const Task& task, std::int64_t fd) {
  return fmt::format("/proc/{}/fd/{}", task.tid(), fd);
}

// A memory file counts against RLIMIT_FSIZE.
std::size_t regionSize() {
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  const auto page = static_cast<std::uint64_t>(::getpagesize());
  return std::min<std::uint64_t>(kRegionSize, limit.rlim_cur / page * page);
}

// The seal does not affect writable mappings made before it, and another process could have made
// one through /proc. A write lease is granted only if no other open(2) of the file is alive.
void requireSoleWriter(const Descriptor& file) {
  if (::fcntl(file.get(), F_SETLEASE, F_WRLCK) != 0) {
    fail("cannot rule out another writer (F_SETLEASE)", errno);
  }
  ::fcntl(file.get(), F_SETLEASE, F_UNLCK);
}

std::shared_ptr<LockRegion> mapAndSeal(Task& task, std::int64_t fd, std::size_t size) {
  const Descriptor file(::open(descriptorFile(task, fd).c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK));
  // Only a memory file has seals, so no other file is ever truncated here.
  if (!file || ::fcntl(file.get(), F_GET_SEALS) < 0 ||
      ::ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    fail("cannot open its memory file", errno);
  }
  void* mapping = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (mapping == MAP_FAILED) {
    fail(size == 0 ? "ulimit -f leaves no room for its memory file" : "cannot map its memory file",
         errno);
  }
  auto region = std::make_shared<LockRegion>(std::span(static_cast<char*>(mapping), size));
  struct stat status{};
  if (::fcntl(file.get(), F_ADD_SEALS,
              F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
      ::fstat(file.get(), &status) != 0 || std::cmp_not_equal(status.st_size, size)) {
    fail("cannot seal its memory file", EPERM);
  }
  if (task.tree().confining && task.tree().tasks.size() > 1) {
    requireSoleWriter(file);
  }
  return region;
}

Address mapIntoProgram(Task& task, Injector& injector, std::int64_t fd, std::int64_t size) {
  if (!task.tree().confining) {
    const int flags = MAP_SHARED | instructionSet().lowAddressFlag;
    return Address{static_cast<std::uint64_t>(
        require(injector.call(Sys::mmap, {0, size, PROT_READ, flags, fd, 0}), "mmap"))};
  }
  constexpr auto kStart = static_cast<std::int64_t>(kFixedRegionStart);
  const InjectedCall start =
      injector.call(Sys::mmap, {kStart, size, PROT_READ, MAP_SHARED | MAP_FIXED_NOREPLACE, fd, 0});
  if (require(start, "mmap") != kStart) {
    fail("mmap", EPERM);
  }
  // A second line behind the guard's rules. Filters that we cannot read may kill for a new call.
  if (!task.group().coverage.hasOwnFilter() && ::prctl(PR_GET_SECCOMP) == 0) {
    injector.call(Sys::mseal, {kStart, size, 0});
  }
  return Address{kFixedRegionStart};
}

void install(Task& task) {
  AddressSpace& memory = task.group().memory;
  Injector injector(task);
  std::optional<std::int64_t> fd;
  try {
    const std::size_t size = regionSize();
    std::shared_ptr<LockRegion> region;
    {
      const DumpableScope dumpable(task, injector);
      fd = createMemoryFile(task, injector);
      region = mapAndSeal(task, *fd, size);
    }
    region->setProgramAddress(mapIntoProgram(task, injector, *fd, static_cast<std::int64_t>(size)));
    memory.region = std::move(region);
  } catch (const Error& error) {
    memory.regionFailure = error.what();
  }
  if (fd) {
    injector.call(Sys::close, {*fd});
  }
}

}  // namespace

std::int64_t createMemoryFile(Task& task, Injector& injector) {
  // A filter of the program's could fake the result 0, and so pass off a file of its own.
  const bool zeroIsTaken = task.group().coverage.hasOwnFilter() &&
                           ::faccessat(AT_FDCWD, descriptorFile(task, 0).c_str(), F_OK,
                                       AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0;
  const Address name{toNumber(injector.freeStack()) - kRegionName.size()};
  const std::string before = readBytes(task.tracee(), name, kRegionName.size());
  writeBytes(task.tracee(), name, kRegionName);
  const InjectedCall made =
      injector.call(Sys::memfd_create,
                    {static_cast<std::int64_t>(toNumber(name)), MFD_CLOEXEC | MFD_ALLOW_SEALING});
  writeMemory(task, name, before);
  if (made.gave(0) && zeroIsTaken) {
    fail("memfd_create", EPERM);
  }
  return require(made, "memfd_create");
}

void installFixedRegion(Task& task) {
  task.group().memory.awaitsFixedRegion = false;
  install(task);
}

LockRegion& regionOf(Task& task) {
  const AddressSpace& memory = task.group().memory;
  if (!memory.region && !task.tree().confining && memory.regionFailure.empty()) {
    install(task);
  }
  if (!memory.region && (task.isGone() || task.isDying())) {
    throw ArgumentError(ESRCH, ArgumentError::Blame::Program, "the thread has died");
  }
  if (!memory.region) {
    throw ArgumentError(
        EPERM, ArgumentError::Blame::Monitor,
        fmt::format("cannot lock or replace arguments in this process: {}", memory.regionFailure));
  }
  return *memory.region;
}

Slot stage(Task& task, std::size_t size) {
  LockRegion::Lease lease = regionOf(task).lease(size);
  const Slot slot = lease.slot();
  task.currentCall().atExit.add(at_exit::FreeSlot{std::move(lease)});
  return slot;
}

}  // namespace chaperone
