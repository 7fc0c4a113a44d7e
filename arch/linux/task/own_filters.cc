#include "arch/linux/task/own_filters.h"

#include <linux/seccomp.h>

#include <cerrno>
#include <cstring>

#include "arch/linux/task/region_setup.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"
#include "runtime/backend/program_memory.h"

namespace chaperone {
namespace {

constexpr std::size_t kHeaderArg = 2;

BpfProgram readFilter(Task& task, const RawCall& call) {
  const Address header{static_cast<std::uint64_t>(call.args[kHeaderArg])};
  const std::string fields = readBytes(task.tracee(), header, std::size_t{2} * call.wordSize);
  const std::size_t length = loadInteger(fields, 0, sizeof(sock_fprog::len));
  const Address start{loadInteger(fields, call.wordSize, call.wordSize)};
  if (length == 0 || length > BPF_MAXINSNS || start == Address{}) {
    throw programFault(EINVAL);
  }
  const std::string code = readBytes(task.tracee(), start, length * sizeof(sock_filter));
  BpfProgram program(length);
  std::memcpy(program.data(), code.data(), code.size());
  return program;
}

}  // namespace

void noteOwnFilter(Task& task, RawCall& call) {
  if (call.args[kHeaderArg] == 0 && !task.tree().confining) {
    return;  // a probe for what the kernel supports
  }
  BpfProgram program;
  try {
    program = readFilter(task, call);
    if (task.tree().confining) {
      LockRegion::Lease copy = stageFilter(task, program);
      call.args[kHeaderArg] = static_cast<std::int64_t>(toNumber(copy.slot().address));
      task.currentCall().atExit.add(at_exit::FreeSlot{std::move(copy)});
    }
  } catch (const ArgumentError& error) {
    // Another thread could make the pointer good. With one that stays bad, the kernel still gets
    // to reject unknown flags, which is how libseccomp learns what it supports.
    if (task.tree().confining && error.code() == EFAULT) {
      call.args[kHeaderArg] = -1;
    } else if (task.tree().confining) {
      throw;
    }
  }
  task.currentCall().atExit.add(at_exit::SettleFilter{
      task.group().coverage.ownFilters.emplace_back(std::make_shared<BpfProgram>(program))});
}

void settleOwnFilter(Task& task, const std::shared_ptr<const BpfProgram>& filter,
                     std::int64_t result) {
  // A positive result is the thread that could not be synchronised. A listener is refused earlier.
  const KernelCall& call = task.currentCall();
  const bool mayGiveListener = task.tree().isAttached && call.original.raw.id == Sys::seccomp &&
                               (call.original.raw.args[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER) != 0;
  if (result < 0 || (result > 0 && !mayGiveListener)) {
    std::erase(task.group().coverage.ownFilters, filter);
  }
}

LockRegion::Lease stageFilter(Task& task, const BpfProgram& program) {
  const std::size_t wordSize = task.currentCall().original.abi->wordSize;
  const std::size_t headerSize = 2 * wordSize;
  const std::size_t codeSize = program.size() * sizeof(sock_filter);
  LockRegion::Lease lease = regionOf(task).lease(headerSize + codeSize);
  const Slot slot = lease.slot();
  storeInteger(slot.bytes, 0, wordSize, program.size());
  storeInteger(slot.bytes, wordSize, wordSize, toNumber(slot.address + headerSize));
  std::memcpy(&slot.bytes[headerSize], program.data(), codeSize);
  return lease;
}

}  // namespace chaperone
