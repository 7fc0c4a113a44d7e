#include "ghost-emu/kernel/owned_futexes.h"

#include <linux/futex.h>
#include <poll.h>
#include <unistd.h>

#include <climits>
#include <tuple>

#include "chaperone/descriptor.h"

namespace chaperone::ghost {
namespace {

// A killed emulator releases nothing, so a waiter looks for the owner this often.
constexpr long kCheckNanoseconds = 50'000'000;
constexpr long kSecond = 1'000'000'000;

std::uint32_t ownerOf(std::uint32_t word) { return word & FUTEX_TID_MASK; }
std::uint32_t ownId() { return static_cast<std::uint32_t>(::gettid()); }
std::uint32_t orphaned(std::uint32_t word) { return (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED; }

bool hasEnded(std::uint32_t tid) {
  if (::sched_getscheduler(static_cast<pid_t>(tid)) < 0 && errno == ESRCH) {
    return true;
  }
  // A process keeps its id until it is reaped.
  const Descriptor process(static_cast<int>(::syscall(SYS_pidfd_open, tid, 0)));
  pollfd ended{process.get(), POLLIN, 0};
  return process && ::poll(&ended, 1, 0) > 0;
}

std::uint32_t load(const GuestCall& call, Futex futex) {
  if (futex.address % 4 != 0) {
    throw CallError{EINVAL};
  }
  // An exchange, so that the word is read at once.
  const std::optional<std::uint32_t> word = call.memory->compareAndSwap(futex.address, 0, 0);
  if (!word) {
    throw CallError{EFAULT};
  }
  return *word;
}

bool replace(const GuestCall& call, Futex futex, std::uint32_t from, std::uint32_t to) {
  return call.memory->compareAndSwap(futex.address, from, to) == from;
}

void wakeAll(const AddressSpace& memory, Futex futex) {
  if (memory.contains(futex.address, 4)) {
    ::syscall(SYS_futex, memory.base() + futex.address, FUTEX_WAKE | futex.privateFlag, INT_MAX);
  }
}

// Nothing if it is time to look for the owner.
std::optional<Result> sleepOnce(GuestCall& call, Futex futex, std::uint32_t value,
                                Deadline deadline) {
  timespec until{};
  ::clock_gettime(deadline.clock, &until);
  until.tv_nsec += kCheckNanoseconds;
  until = {until.tv_sec + (until.tv_nsec / kSecond), until.tv_nsec % kSecond};
  const bool isLast =
      deadline.time != nullptr && std::tie(deadline.time->tv_sec, deadline.time->tv_nsec) <=
                                      std::tie(until.tv_sec, until.tv_nsec);
  const int clockFlag = deadline.clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0;
  const Result result = call.host(
      SYS_futex, call.buffer(futex.address, 4), FUTEX_WAIT_BITSET | futex.privateFlag | clockFlag,
      bigEndian(value), isLast ? deadline.time : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
  return result == -ETIMEDOUT && !isLast ? std::nullopt : std::optional(result);
}

// The guest's struct robust_list_head. The lowest bit of a link marks priority inheritance.
struct RobustList {
  std::uint64_t first;
  std::uint64_t futexOffset;
  std::uint64_t pending;
};

std::optional<std::uint64_t> readWord(const AddressSpace& memory, std::uint64_t address) {
  std::string bytes(memory.wordSize(), '\0');
  if (!memory.read(address, bytes.data(), bytes.size())) {
    return std::nullopt;
  }
  return Packed(memory.wordSize(), bytes).takeWord();
}

std::optional<RobustList> robustListOf(const GuestThread& thread) {
  const AddressSpace& memory = *thread.cpu.memory;
  if (thread.robustList == 0) {
    return std::nullopt;
  }
  const auto first = readWord(memory, thread.robustList);
  const auto offset = readWord(memory, thread.robustList + memory.wordSize());
  const auto pending = readWord(memory, thread.robustList + (2 * memory.wordSize()));
  if (!first || !offset || !pending) {
    return std::nullopt;
  }
  return RobustList{*first & ~U64{1}, *offset, *pending & ~U64{1}};
}

void release(const AddressSpace& memory, std::uint64_t address) {
  std::optional<std::uint32_t> word = memory.compareAndSwap(address, 0, 0);
  while (word && ownerOf(*word) == ownId()) {
    const auto found = memory.compareAndSwap(address, *word, orphaned(*word));
    word = found == word ? orphaned(*word) : found;
  }
  // Also if the thread had unlocked it, and not yet woken anybody.
  if (word && ownerOf(*word) == 0) {
    wakeAll(memory, {address, 0});
  }
}

}  // namespace

Result lockFutex(GuestCall& call, Futex futex, Deadline deadline, bool waits) {
  call.sleep = Sleep::Fails;
  for (bool hasWaited = false;;) {
    const std::uint32_t word = load(call, futex);
    if (ownerOf(word) == ownId()) {
      return -EDEADLK;
    }
    if (ownerOf(word) == 0) {
      if (replace(call, futex, word, word | ownId())) {
        return 0;
      }
    } else if (hasEnded(ownerOf(word))) {
      if (hasWaited || isTakingRobustFutex(*call.thread, futex.address)) {
        replace(call, futex, word, orphaned(word));
      } else if (load(call, futex) == word) {
        return -ESRCH;
      }
    } else if (!waits) {
      return -EAGAIN;
    } else if (replace(call, futex, word, word | FUTEX_WAITERS)) {
      hasWaited = true;
      const Result result = sleepOnce(call, futex, word | FUTEX_WAITERS, deadline).value_or(0);
      if (result != 0 && result != -EAGAIN) {
        return result == -EINTR ? kNotStarted : result;  // no handler makes this call fail
      }
    }
  }
}

Result unlockFutex(GuestCall& call, Futex futex) {
  while (true) {
    const std::uint32_t word = load(call, futex);
    if (ownerOf(word) != ownId()) {
      return -EPERM;
    }
    if (replace(call, futex, word, 0)) {
      wakeAll(*call.memory, futex);  // each that loses sets FUTEX_WAITERS again
      return 0;
    }
  }
}

bool isTakingRobustFutex(const GuestThread& thread, std::uint64_t address) {
  const std::optional<RobustList> list = robustListOf(thread);
  return list && list->pending != 0 &&
         ((list->pending + list->futexOffset) & thread.cpu.addressMask) == address;
}

Result waitForRobustFutex(GuestCall& call, Futex futex, std::uint32_t value, Deadline deadline) {
  while (true) {
    if (ownerOf(value) != 0 && hasEnded(ownerOf(value)) &&
        replace(call, futex, value, orphaned(value))) {
      wakeAll(*call.memory, futex);
      return 0;
    }
    if (const std::optional<Result> result = sleepOnce(call, futex, value, deadline)) {
      return *result;
    }
  }
}

void releaseRobustFutexes(const GuestThread& thread) {
  const AddressSpace& memory = *thread.cpu.memory;
  const std::optional<RobustList> list = robustListOf(thread);
  if (!list) {
    return;
  }
  std::uint64_t entry = list->first;
  for (int count = 0; entry != thread.robustList && count < ROBUST_LIST_LIMIT; ++count) {
    // First, since the next owner links the entry into its own list.
    const std::optional<std::uint64_t> next = readWord(memory, entry);
    if (entry != list->pending) {
      release(memory, (entry + list->futexOffset) & memory.wordMask());
    }
    if (!next) {
      return;
    }
    entry = *next & ~U64{1};
  }
  if (list->pending != 0) {
    release(memory, (list->pending + list->futexOffset) & memory.wordMask());
  }
}

}  // namespace chaperone::ghost
