#include "arch/linux/memory/memory_watch.h"

#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>

#include "arch/linux/host/memory_ranges.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/memory/release_rules.h"
#include "arch/linux/memory/space_files.h"
#include "arch/linux/task/coverage.h"
#include "arch/linux/task/task.h"
#include "runtime/backend/program_memory.h"
#include "runtime/call/argument_data.h"
#include "runtime/call/call_state.h"

namespace chaperone {
namespace {

constexpr std::size_t kStartOfStackField = 28 - 3;  // of statFields()

std::uint64_t argument(const RawCall& call, std::size_t index) {
  return static_cast<std::uint64_t>(call.args.at(index));
}

bool isWhollyMapped(Task& task, MemoryRange range) {
  Ranges mapped;
  for (const Mapping& mapping : SpaceFiles(task).mappings(range)) {
    include(mapped, mapping.range);
  }
  return subtract({range}, mapped).empty();
}

// clone(2) names only the top of a stack. glibc keeps the whole block's address and size side by
// side in the thread's descriptor, which ends that block and holds the child's id. A number and
// a pointer into the descriptor, such as that id and the field after it, add up to the same end.
std::uint64_t findStackLimit(Task& task, const RawCall& call) {
  constexpr std::uint64_t kDescriptorRoom = 8192;
  const std::uint64_t top = argument(call, 1);
  const std::uint64_t idField = argument(call, 3);
  std::string fields(2048, '\0');
  fields.resize(idField > top ? task.tracee().read(Address{idField}, fields) : 0);
  for (std::size_t at = 0; at + 2 * call.wordSize <= fields.size(); at += call.wordSize) {
    const std::uint64_t block = loadInteger(fields, at, call.wordSize);
    const std::uint64_t end = block + loadInteger(fields, at + call.wordSize, call.wordSize);
    if (block > pageSize() && block < top && end > idField + at &&
        end - idField < kDescriptorRoom && isWhollyMapped(task, {block, top})) {
      return block;
    }
  }
  return 0;
}

// Nothing if the child goes on with its parent's.
std::optional<MemoryRange> stackOfChild(Task& parent) {
  const std::optional<RawCall> found = parent.callInRegisters();
  if (!found) {
    return MemoryRange{};
  }
  const RawCall& call = *found;
  if (call.id == Sys::clone && argument(call, 1) != 0) {
    const std::uint64_t limit = findStackLimit(parent, call);
    return limit != 0 ? MemoryRange{limit, argument(call, 1)} : MemoryRange{};
  }
  clone_args args{};
  if (call.id == Sys::clone3) {
    const std::string bytes =
        readBytes(parent.tracee(), Address{argument(call, 0)}, CLONE_ARGS_SIZE_VER0);
    std::memcpy(&args, bytes.data(), bytes.size());
  }
  if (args.stack == 0) {
    return std::nullopt;
  }
  return MemoryRange{args.stack, args.stack + args.stack_size};
}

void recordLoan(Task& task, const RawCall& call) {
  CallState state;
  state.begin(task.tracee(), call);
  for (const Extent& extent : extentsOf(state, 1)) {
    const std::uint64_t begin = toNumber(extent.address);
    include(task.group().memory.history->lent, {begin, begin + extent.size});
  }
}

void guessPast(Task& task) {
  SpaceHistory& history = *task.group().memory.history;
  history.mayBeLocked = true;
  history.mayBeSealed = true;
  for (Task* thread : task.group().threads) {
    ThreadHistory& past = thread->state().history;
    std::size_t size = 0;
    if (::syscall(SYS_get_robust_list, thread->tid(), &past.robustList, &size) == 0) {
      past.robustWordSize = sizeof(void*);
    }
    if (thread->tid() == thread->pid()) {
      past.stackEntry = numberAt(statFields(thread->tid()), kStartOfStackField).value_or(0);
    }
  }
}

void startHistory(Task& task) {
  task.group().memory.history = std::make_shared<SpaceHistory>();
  const std::optional<Registers> registers =
      task.is<phase::AtProgramStart>() ? task.registers() : std::nullopt;
  if (registers) {
    task.group().memory.history->highestBreak = 0;
    task.state().history.stackEntry = toNumber(registers->stackPointer());
  } else {
    guessPast(task);
  }
}

}  // namespace

Subscription callsFor(MemoryWatch watch) {
  if (!watch.releases) {
    return {};
  }
  Subscription calls = releasingCalls();
  for (const Sys call : {Sys::vmsplice, Sys::io_setup, Sys::io_uring_setup, Sys::set_robust_list,
                         Sys::mseal, Sys::mlock, Sys::mlock2, Sys::mlockall}) {
    calls.add(call);
  }
  calls.add(Sys::mmap, {{3, Compare::NotEqual, 0, MAP_LOCKED}});
  calls.add(Sys::setsockopt, {{1, Compare::Equal, SOL_SOCKET}, {2, Compare::Equal, SO_ZEROCOPY}});
  return calls;
}

void watchMemory(Task& task, MemoryWatch watch) {
  if (!watch.any()) {
    return;
  }
  task.group().coverage.memory |= watch;
  if (!task.group().memory.history) {
    startHistory(task);
  }
  watchCalls(task.group(), callsFor(watch));
}

void inheritHistory(Task& parent, Task& child) {
  if (!child.group().memory.history) {
    child.group().memory.history = parent.group().memory.history->forked();
  }
  if (!parent.group().coverage.memory.stacks) {
    return;
  }
  const ThreadHistory& own = parent.state().history;
  try {
    const MemoryRange stack =
        stackOfChild(parent).value_or(MemoryRange{own.stackLimit, own.stackEntry});
    child.state().history = {.stackLimit = stack.begin, .stackEntry = stack.end};
  } catch (const ArgumentError&) {
    return;  // its stack stays unknown
  }
}

void recordCall(Task& task, const RawCall& call) {
  SpaceHistory& history = *task.group().memory.history;
  switch (call.id) {
    case Sys::vmsplice:
      recordLoan(task, call);
      break;
    case Sys::mremap: {
      const MemoryRange old{argument(call, 0), argument(call, 0) + argument(call, 1)};
      const bool mayMove = argument(call, 2) > old.size() || argument(call, 3) > MREMAP_MAYMOVE;
      history.hasMovedLentPages |= mayMove && !intersect({old}, history.lent).empty();
      break;
    }
    case Sys::io_setup:
      history.unseenReader = "asynchronous I/O";
      break;
    case Sys::io_uring_setup:
      history.unseenReader = "io_uring";
      break;
    case Sys::setsockopt:
      if (call.args[1] == SOL_SOCKET && call.args[2] == SO_ZEROCOPY) {
        history.unseenReader = "a zero-copy socket";
      }
      break;
    case Sys::set_robust_list:
      task.state().history.robustList = argument(call, 0);
      task.state().history.robustWordSize = call.wordSize;
      break;
    case Sys::mseal:
      history.mayBeSealed = true;
      break;
    case Sys::mmap:
      history.mayBeLocked |= (call.args[3] & MAP_LOCKED) != 0;
      break;
    case Sys::mlock:
    case Sys::mlock2:
    case Sys::mlockall:
      history.mayBeLocked = true;
      break;
    default:
      break;
  }
}

}  // namespace chaperone
