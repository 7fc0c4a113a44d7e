#include "arch/linux/seccomp/filter_compiler.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <ranges>
#include <span>
#include <utility>

#include "arch/linux/abi/abi_table.h"
#include "arch/linux/abi/call_codec.h"
#include "arch/linux/abi/call_stop.h"
#include "arch/linux/seccomp/bpf_assembler.h"
#include "arch/linux/seccomp/notifiable.h"

namespace chaperone {
namespace {

using Label = BpfAssembler::Label;

constexpr std::uint32_t kAllBits = 0xffffffff;
constexpr std::uint32_t kSignBit = 0x80000000;

std::uint32_t lowHalf(std::uint64_t bits) { return static_cast<std::uint32_t>(bits); }
std::uint32_t highHalf(std::uint64_t bits) { return static_cast<std::uint32_t>(bits >> 32); }

enum class Half : bool { Low, High };

std::uint32_t registerOffset(const AbiTable& abi, std::size_t index, Half half) {
  const bool comesFirst = (half == Half::Low) == ((abi.auditArch & __AUDIT_ARCH_LE) != 0);
  return lowHalf(offsetof(seccomp_data, args) + index * sizeof(std::uint64_t)) +
         (comesFirst ? 0 : 4);
}

bool isOneRegister(const ArgSlot& slot) {
  return slot.word != kNoArg && slot.word < static_cast<int>(kMaxArgs) && slot.highWord == kNoArg &&
         slot.shift == 0 && !slot.id16;
}

// Where to go on, by how the masked argument compares with a test's value.
struct Ordering {
  Label less;
  Label equal;
  Label greater;
};

Ordering orderingFor(Compare op, Label holds, Label fails) {
  if (op == Compare::NotEqual || op == Compare::NotLess || op == Compare::NotBelow) {
    std::swap(holds, fails);
  }
  if (op == Compare::Equal || op == Compare::NotEqual) {
    return {fails, holds, fails};
  }
  return {holds, fails, fails};
}

// The numbers from `first` up to the next range's.
struct NumberRange {
  std::uint32_t first;
  Label outcome;
};

// Until a call needs its arguments tested, only `arch` and `nr` are loaded and only compared with
// constants. The kernel then knows which numbers are always allowed and skips the filter for them.
class Compiler {
 public:
  // `tested` says, by Sys, whose conditions go into the filter.
  Compiler(const Subscription& stops, const FilterOptions& options, const std::vector<bool>& tested)
      : stops_(stops),
        tested_(tested),
        stub_(options.stub),
        allow_(code_.answer(SECCOMP_RET_ALLOW)),
        stop_(code_.answer(SECCOMP_RET_TRACE | kTraceCookie)),
        refuse_(code_.answer(SECCOMP_RET_ERRNO | ENOSYS)),
        unknown_(stops.has(Sys::unknown) ? stop_ : allow_),
        notifies_(options.notifies),
        letsRelaySleep_(options.letsRelaySleep) {
    if (options.refuseUnknown) {
      unknown_ = refuse_;
    }
  }

  BpfProgram run() && {
    Label next = refuse_;
    for (const AbiTable& abi : abiTables() | std::views::reverse) {
      next = code_.branch(BPF_JEQ, abi.auditArch, dispatchNumber(abi), next);
    }
    const Label entry = load(offsetof(seccomp_data, arch), kAllBits, next);
    return std::move(code_).finish(entry);
  }

 private:
  Label load(std::uint32_t offset, std::uint32_t mask, Label next) {
    if (mask != kAllBits) {
      next = code_.statement(BPF_ALU | BPF_AND | BPF_K, mask, next);
    }
    return code_.statement(BPF_LD | BPF_W | BPF_ABS, offset, next);
  }

  Label dispatchNumber(const AbiTable& abi) {
    std::vector<NumberRange> ranges;
    const auto add = [&ranges](std::uint32_t first, Label outcome) {
      if (ranges.empty() || ranges.back().outcome != outcome) {
        ranges.push_back({first, outcome});
      }
    };
    std::uint32_t covered = 0;
    for (std::span<const AbiCall> rest = abi.calls; !rest.empty();) {
      const int number = rest.front().number;
      const std::span<const AbiCall> rows(
          rest.begin(), std::ranges::upper_bound(rest, number, {}, &AbiCall::number));
      rest = rest.subspan(rows.size());
      if (std::cmp_greater(number, covered)) {
        add(covered, unknown_);
      }
      covered = static_cast<std::uint32_t>(number);
      add(covered++, dispatchSelector(abi, rows));
    }
    add(covered, beyondTable(abi));
    return load(offsetof(seccomp_data, nr), kAllBits, search(ranges));
  }

  // A tracer skips a call by making its number -1, and the filter may then run on that; see
  // seccomp(2). The refused bits lie above every row's number.
  Label beyondTable(const AbiTable& abi) {
    const Label other = abi.refusedBits == 0
                            ? unknown_
                            : code_.branch(BPF_JSET, abi.refusedBits, refuse_, unknown_);
    return code_.branch(BPF_JEQ, kAllBits, allow_, other);
  }

  Label search(std::span<const NumberRange> ranges) {
    if (ranges.size() == 1) {
      return ranges.front().outcome;
    }
    if (ranges.size() == 3 && ranges[0].outcome == ranges[2].outcome &&
        ranges[1].first + 1 == ranges[2].first) {
      return code_.branch(BPF_JEQ, ranges[1].first, ranges[1].outcome, ranges[0].outcome);
    }
    const std::size_t middle = ranges.size() / 2;
    const Label upper = search(ranges.subspan(middle));
    const Label lower = search(ranges.first(middle));
    return code_.branch(BPF_JGE, ranges[middle].first, upper, lower);
  }

  // `rows` share one number, and the first whose selector matches applies.
  Label dispatchSelector(const AbiTable& abi, std::span<const AbiCall> rows) {
    const std::uint32_t selectorOffset = registerOffset(abi, 0, Half::Low);
    Label next = unknown_;
    std::uint32_t expected = 0;  // the mask of the selector that `next` expects loaded, if any
    const auto loadSelector = [&] {
      if (expected != 0) {
        next = load(selectorOffset, std::exchange(expected, 0), next);
      }
    };
    for (const AbiCall& row : rows | std::views::reverse) {
      const Label outcome = decide(abi, row);
      if (row.selectorMask == 0) {
        next = outcome;
        expected = 0;
      } else if (outcome != next) {
        if (row.selectorMask != expected) {
          loadSelector();
        }
        next = code_.branch(BPF_JEQ, row.selector, outcome, next);
        expected = row.selectorMask;
      }
    }
    loadSelector();
    return next;
  }

  Label stopFor(const AbiTable& abi, Sys call) {
    if (letsRelaySleep_ && call == Sys::ppoll) {
      return load(registerOffset(abi, kMarkedArgument, Half::Low), kAllBits,
                  code_.branch(BPF_JEQ, kRelayMark, allow_, stop_));
    }
    if (!notifies_ || !isNotifiable(abi, call)) {
      return stop_;
    }
    return load(registerOffset(abi, kMarkedArgument, Half::Low), kAllBits,
                code_.branch(BPF_JEQ, kTraceMark, stop_, code_.answer(SECCOMP_RET_USER_NOTIF)));
  }

  Label decide(const AbiTable& abi, const AbiCall& row) {
    const Label usual = decideBy(stops_, tested_[static_cast<std::size_t>(row.id)], abi, row);
    if (usual == allow_ || &abi != &abiTables().front() || !stub_.calls.has(row.id)) {
      return usual;
    }
    constexpr std::uint32_t kPlace = offsetof(seccomp_data, instruction_pointer);
    const Label fromStub = decideBy(stub_.guarded, true, abi, row);
    const Label byLowHalf = load(kPlace, ~lowHalf(stub_.size - 1),
                                 code_.branch(BPF_JEQ, lowHalf(stub_.address), fromStub, usual));
    return load(kPlace + 4, kAllBits,
                code_.branch(BPF_JEQ, highHalf(stub_.address), byLowHalf, usual));
  }

  Label decideBy(const Subscription& stops, bool isTested, const AbiTable& abi,
                 const AbiCall& row) {
    if (!stops.has(row.id)) {
      return allow_;
    }
    const std::span<const ArgInfo> args = callInfo(row.id).args;
    const auto isTestable = [&](const ArgTest& test) {
      return test.arg < args.size() && isOneRegister(row.slots[test.arg]);
    };
    const auto alwaysStops = [&](const Condition& condition) {
      return std::ranges::none_of(condition, isTestable);
    };
    const std::span<const Condition> conditions = stops.conditions(row.id);
    if (!isTested || std::ranges::any_of(conditions, alwaysStops)) {
      return stopFor(abi, row.id);
    }

    Label otherwise = allow_;
    for (const Condition& condition : conditions | std::views::reverse) {
      Label next = stopFor(abi, row.id);
      for (const ArgTest& test : condition | std::views::reverse) {
        if (isTestable(test)) {
          next = compare(abi, row.slots[test.arg], args[test.arg].type, test,
                         orderingFor(test.op, next, otherwise));
        }
      }
      otherwise = next;
    }
    return otherwise;
  }

  // BPF has 32 bits and no signed comparison. The high halves decide unless they are equal, and
  // flipping the sign bit of both turns the signed order into the unsigned one.
  Label compare(const AbiTable& abi, const ArgSlot& slot, IntType declared, const ArgTest& test,
                const Ordering& ordering) {
    const IntType type = wordType(slot, declared);
    const auto extended = [&](std::uint64_t bits) {
      return static_cast<std::uint64_t>(extend(bits, type, abi.wordSize));
    };
    const std::size_t index = static_cast<std::uint8_t>(slot.word);
    const std::uint32_t lowOffset = registerOffset(abi, index, Half::Low);
    const std::uint64_t mask = test.mask & extended(~std::uint64_t{0});
    const auto value = static_cast<std::uint64_t>(test.value);
    const std::uint32_t flip =
        test.op == Compare::Less || test.op == Compare::NotLess ? kSignBit : 0;
    const std::uint32_t highValue = highHalf(value) ^ flip;

    const auto compareLow = [&] {
      return load(lowOffset, lowHalf(mask), order(lowHalf(value), ordering));
    };
    const auto givenHigh = [&](std::uint32_t high) {
      if ((high ^ flip) == highValue) {
        return compareLow();
      }
      return (high ^ flip) < highValue ? ordering.less : ordering.greater;
    };

    if (highHalf(mask) == 0) {
      return givenHigh(0);
    }
    // Of a narrow signed type, the register's high half is junk and the sign stands in for it.
    if (extended(std::uint64_t{1} << 32) == 0) {
      const bool asksEquality = ordering.less == ordering.greater;
      if (asksEquality && mask == ~std::uint64_t{0}) {
        return extended(value) == value ? compareLow() : ordering.less;
      }
      const Label negative = givenHigh(highHalf(mask));
      const Label positive = givenHigh(0);
      return load(lowOffset, kAllBits, code_.branch(BPF_JSET, kSignBit, negative, positive));
    }
    Label next = order(highValue, {ordering.less, compareLow(), ordering.greater});
    if (flip != 0) {
      next = code_.statement(BPF_ALU | BPF_XOR | BPF_K, flip, next);
    }
    return load(registerOffset(abi, index, Half::High), highHalf(mask), next);
  }

  Label order(std::uint32_t value, const Ordering& ordering) {
    if (ordering.equal == ordering.greater) {
      return code_.branch(BPF_JGE, value, ordering.greater, ordering.less);
    }
    const Label unequal = code_.branch(BPF_JGT, value, ordering.greater, ordering.less);
    return code_.branch(BPF_JEQ, value, ordering.equal, unequal);
  }

  const Subscription& stops_;
  const std::vector<bool>& tested_;
  const StubRights& stub_;
  BpfAssembler code_;
  Label allow_;
  Label stop_;
  Label refuse_;
  Label unknown_;
  bool notifies_;
  bool letsRelaySleep_;
};

bool notifies(const sock_filter& instruction) {
  return instruction.code == (BPF_RET | BPF_K) && instruction.k == SECCOMP_RET_USER_NOTIF;
}

// The calls that have tests, with how many, fewest first.
std::vector<std::pair<std::size_t, Sys>> callsByCost(const Subscription& stops) {
  std::vector<std::pair<std::size_t, Sys>> calls;
  for (const CallInfo& call : callTable()) {
    std::size_t tests = 0;
    for (const Condition& condition : stops.conditions(call.id)) {
      tests += condition.size();
    }
    if (tests > 0) {
      calls.emplace_back(tests, call.id);
    }
  }
  std::ranges::sort(calls);
  return calls;
}

}  // namespace

BpfProgram compileFilter(const Subscription& stops, const FilterOptions& options) {
  const std::vector<std::pair<std::size_t, Sys>> calls = callsByCost(stops);
  // With no tests at all, a filter has about one instruction a row at worst, which always fits.
  for (std::size_t budget = options.pushDown ? BPF_MAXINSNS : 0;; budget = budget * 3 / 4) {
    std::vector<bool> tested(callTable().size());
    std::size_t spent = 0;
    for (const auto& [tests, id] : calls) {
      spent += tests;
      tested[static_cast<std::size_t>(id)] = spent <= budget;
    }
    BpfProgram program = Compiler(stops, options, tested).run();
    if (program.size() <= BPF_MAXINSNS || budget == 0) {
      return program;
    }
  }
}

bool hasNotifications(const BpfProgram& filter) { return std::ranges::any_of(filter, notifies); }

void replaceNotifications(BpfProgram& filter) {
  for (sock_filter& instruction : filter) {
    if (notifies(instruction)) {
      instruction.k = SECCOMP_RET_TRACE | kTraceCookie;
    }
  }
}

}  // namespace chaperone
