// futex(2), and the robust list.

#include <linux/futex.h>
#include <unistd.h>

#include "ghost-emu/kernel/owned_futexes.h"

namespace chaperone::ghost {
namespace {

std::uint32_t applyOperation(unsigned operation, std::uint32_t word, std::uint32_t operand) {
  // clang-format off
  switch (operation) {
    case FUTEX_OP_SET: return operand;
    case FUTEX_OP_ADD: return word + operand;
    case FUTEX_OP_OR: return word | operand;
    case FUTEX_OP_ANDN: return word & ~operand;
    case FUTEX_OP_XOR: return word ^ operand;
    default: throw CallError{ENOSYS};
  }
  // clang-format on
}

// The arithmetic of FUTEX_WAKE_OP. Returns whether its comparison holds.
bool operate(const GuestCall& call, std::uint64_t address, std::uint32_t encoded) {
  if (address % 4 != 0) {
    throw CallError{EINVAL};
  }
  auto operand = static_cast<std::uint32_t>(signExtend(encoded >> 12U, 12));
  operand = ((encoded >> 28U) & FUTEX_OP_OPARG_SHIFT) != 0 ? 1U << (operand % 32) : operand;
  std::uint32_t old = 0;
  while (true) {
    const std::optional<std::uint32_t> found = call.memory->compareAndSwap(
        address, old, applyOperation((encoded >> 28U) & 7U, old, operand));
    if (!found) {
      throw CallError{EFAULT};
    }
    if (std::exchange(old, *found) == *found) {
      break;
    }
  }
  const std::int64_t left = signExtend(old, 32);
  const std::int64_t right = signExtend(encoded, 12);
  // clang-format off
  switch ((encoded >> 24U) & 15U) {
    case FUTEX_OP_CMP_EQ: return left == right;
    case FUTEX_OP_CMP_NE: return left != right;
    case FUTEX_OP_CMP_LT: return left < right;
    case FUTEX_OP_CMP_LE: return left <= right;
    case FUTEX_OP_CMP_GT: return left > right;
    case FUTEX_OP_CMP_GE: return left >= right;
    default: throw CallError{ENOSYS};
  }
  // clang-format on
}

// The host's kernel compares the word as it lies in memory. What computes with it is done here.
Result futex(GuestCall& call) {
  const std::uint64_t address = call.nextWord();
  void* word = call.buffer(address, 4);
  const int operation = call.nextInt();
  const auto value = static_cast<std::uint32_t>(call.nextWord());
  const std::uint64_t fourth = call.nextWord();
  const std::uint64_t other = call.nextWord();
  const auto last = static_cast<std::uint32_t>(call.nextWord());
  const int command = operation & FUTEX_CMD_MASK;
  const Futex named{address, operation & FUTEX_PRIVATE_FLAG};
  timespec storage{};
  const auto deadline = [&] {
    const bool isReal = command == FUTEX_LOCK_PI || (operation & FUTEX_CLOCK_REALTIME) != 0;
    const timespec* time = call.importTime(fourth, storage);
    if (storage.tv_sec < 0 || storage.tv_nsec < 0 || storage.tv_nsec >= 1'000'000'000) {
      throw CallError{EINVAL};
    }
    return Deadline{isReal ? CLOCK_REALTIME : CLOCK_MONOTONIC, time};
  };
  switch (command) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
      call.sleep = fourth == 0 ? Sleep::Restarts : Sleep::Fails;
      if ((command == FUTEX_WAIT ? fourth == 0 : last == FUTEX_BITSET_MATCH_ANY) &&
          isTakingRobustFutex(*call.thread, address)) {
        return waitForRobustFutex(call, named, value, deadline());
      }
      return call.host(SYS_futex, word, operation, bigEndian(value),
                       call.importTime(fourth, storage), nullptr, last);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
      return call.host(SYS_futex, word, operation, value, nullptr, nullptr, last);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
      return call.host(SYS_futex, word, operation, value, fourth, call.buffer(other, 4),
                       bigEndian(last));
    case FUTEX_WAKE_OP: {
      const int wake = FUTEX_WAKE | named.privateFlag;
      const bool wakesBoth = operate(call, other, last);
      const Result woken = call.host(SYS_futex, word, wake, value);
      return woken < 0 || !wakesBoth
                 ? woken
                 : woken + std::max<Result>(
                               call.host(SYS_futex, call.buffer(other, 4), wake, fourth), 0);
    }
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
      return lockFutex(call, named, deadline(), true);
    case FUTEX_TRYLOCK_PI:
      return lockFutex(call, named, {}, false);
    case FUTEX_UNLOCK_PI:
      return unlockFutex(call, named);
    default:
      return -ENOSYS;
  }
}

Result setRobustList(GuestCall& call) {
  if (call.arguments[1] != 3 * call.wordSize()) {
    return -EINVAL;
  }
  call.thread->robustList = call.arguments[0];
  return 0;
}

// Another thread's list is not the host's to tell.
Result getRobustList(GuestCall& call) {
  if (const int tid = call.nextInt(); tid != 0 && tid != ::gettid()) {
    return call.host(SYS_sched_getscheduler, tid) < 0 ? -ESRCH : -EPERM;
  }
  call.write(call.nextWord(), call.packed().putWord(call.thread->robustList).bytes());
  call.write(call.nextWord(), call.packed().putWord(3 * call.wordSize()).bytes());
  return 0;
}

constexpr CallRow kFutexCalls[] = {
    {142, futex},
    {300, setRobustList},
    {301, getRobustList},
};

}  // namespace

std::span<const CallRow> futexCalls() { return kFutexCalls; }

}  // namespace chaperone::ghost
