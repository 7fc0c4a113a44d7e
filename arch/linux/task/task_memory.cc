#include "arch/linux/task/task_memory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include <cerrno>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/task/task.h"

namespace chaperone {
namespace {

using Transfer = ssize_t (*)(pid_t, const iovec*, unsigned long, const iovec*, unsigned long,
                             unsigned long);

// The count, or nothing if the kernel will not let us.
std::optional<std::size_t> transfer(Transfer call, const Task& task, Address at, const void* local,
                                    std::size_t size) {
  const iovec ours{const_cast<void*>(local), size};
  const iovec theirs{reinterpret_cast<void*>(toNumber(at)), size};
  const ssize_t count = call(task.tid(), &ours, 1, &theirs, 1, 0);
  if (count < 0 && (errno == EPERM || errno == ENOSYS)) {
    return std::nullopt;
  }
  return count < 0 ? 0 : static_cast<std::size_t>(count);
}

bool isClosedToUs(const Task& task) {
  char byte = 0;
  return !transfer(::process_vm_readv, task, Address{}, &byte, 1);
}

int memoryFileOf(Task& task) {
  AddressSpace& memory = task.group().memory;
  if (!memory.memoryFile) {
    openMemoryFile(task);
  }
  if (!memory.memoryFile && !memory.triedMemoryFile && task.is<phase::AtEntry>()) {
    Injector injector(task);
    const DumpableScope dumpable(task, injector);
  }
  if (!memory.memoryFile) {
    throw ArgumentError(EPERM, ArgumentError::Blame::Monitor,
                        "cannot read the memory of a process that is not dumpable");
  }
  return memory.memoryFile->get();
}

void keepOpen(const Task& task, const char* name, int flags, std::shared_ptr<Descriptor>& kept) {
  if (std::shared_ptr<Descriptor> file = openProcFile(task, name, flags)) {
    kept = std::move(file);
  }
}

std::size_t countOf(ssize_t result) { return result < 0 ? 0 : static_cast<std::size_t>(result); }

}  // namespace

std::size_t readMemory(Task& task, Address from, std::span<char> into) {
  from = Address{untagged(toNumber(from))};
  if (const auto count = transfer(::process_vm_readv, task, from, into.data(), into.size())) {
    return *count;
  }
  return countOf(
      ::pread(memoryFileOf(task), into.data(), into.size(), static_cast<off_t>(toNumber(from))));
}

std::size_t writeMemory(Task& task, Address into, std::string_view bytes) {
  if (task.isGone()) {
    return 0;
  }
  into = Address{untagged(toNumber(into))};
  if (const auto count = transfer(::process_vm_writev, task, into, bytes.data(), bytes.size())) {
    return *count;
  }
  return countOf(
      ::pwrite(memoryFileOf(task), bytes.data(), bytes.size(), static_cast<off_t>(toNumber(into))));
}

std::shared_ptr<Descriptor> openProcFile(const Task& task, const char* name, int flags) {
  Descriptor file(::open(fmt::format("/proc/{}/{}", task.tid(), name).c_str(), flags | O_CLOEXEC));
  return file ? std::make_shared<Descriptor>(std::move(file)) : nullptr;
}

void openMemoryFile(Task& task) {
  AddressSpace& memory = task.group().memory;
  keepOpen(task, "mem", O_RDWR, memory.memoryFile);
  keepOpen(task, "maps", O_RDONLY, memory.mapsFile);
  if (memory.history) {
    keepOpen(task, "pagemap", O_RDONLY, memory.pageMapFile);
  }
}

DumpableScope::DumpableScope(Task& task, Injector& injector) : injector_(&injector) {
  if (!isClosedToUs(task)) {
    return;
  }
  task.group().memory.triedMemoryFile = true;
  opened_ = !injector.call(Sys::prctl, {PR_GET_DUMPABLE}).gave(1) &&
            injector.call(Sys::prctl, {PR_SET_DUMPABLE, 1}).gave(0);
  openMemoryFile(task);
}

DumpableScope::~DumpableScope() {
  if (opened_) {
    injector_->call(Sys::prctl, {PR_SET_DUMPABLE, 0});
  }
}

}  // namespace chaperone
