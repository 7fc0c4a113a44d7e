#include "arch/linux/seccomp/filter_compiler.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <random>

#include "arch/linux/abi/call_codec.h"
#include "arch/linux/abi/call_stop.h"
#include "arch/linux/seccomp/bpf_interpreter.h"
#include "tests/arch/forked_child.h"
#include "tests/arch/seccomp/kernel_filter.h"

namespace chaperone {
namespace {

constexpr std::uint32_t kStop = SECCOMP_RET_TRACE | kTraceCookie;
constexpr std::uint32_t kRefuse = SECCOMP_RET_ERRNO | ENOSYS;
constexpr std::uint32_t kAllow = SECCOMP_RET_ALLOW;

std::uint32_t answerOf(const BpfProgram& filter, const AbiTable& abi, int number,
                       const CallWords& words = {}) {
  seccomp_data call{.nr = number, .arch = abi.auditArch};
  std::copy_n(words.begin(), kMaxArgs, std::begin(call.args));
  return runFilter(filter, call);
}

std::uint32_t nativeAnswer(const BpfProgram& filter, int number, const CallWords& words = {}) {
  return answerOf(filter, abiTables().front(), number, words);
}

// Each half comes from the edges of the integer types, so that values often meet.
std::uint64_t edgeValue(std::mt19937& random) {
  constexpr std::array<std::uint64_t, 8> kLow{0,       1,          0xffff,     0x10000,
                                              0x10001, 0x7fffffff, 0x80000000, 0xffffffff};
  constexpr std::array<std::uint64_t, 8> kHigh{0, 0,          0,          0xffffffff,
                                               1, 0x7fffffff, 0x80000000, 0xffffffff};
  const std::uint64_t high = kHigh.at(random() % kHigh.size());
  return (high << 32) | kLow.at(random() % kLow.size());
}

void addRandomConditions(Subscription& stops, Sys id, std::mt19937& random) {
  const std::size_t argCount = callInfo(id).args.size();
  for (std::size_t conditions = 1 + random() % 2; conditions > 0; --conditions) {
    Condition condition(argCount == 0 ? 0 : 1 + random() % 2);
    for (ArgTest& test : condition) {
      test = {.arg = static_cast<std::uint8_t>(random() % argCount),
              .op = static_cast<Compare>(random() % 6),
              .value = static_cast<std::int64_t>(edgeValue(random)),
              .mask = random() % 3 == 0 ? edgeValue(random) : ~std::uint64_t{0}};
    }
    stops.add(id, condition);
  }
}

bool canPushDownAll(const Subscription& stops, const AbiCall& row) {
  return std::ranges::all_of(stops.conditions(row.id), [&](const Condition& condition) {
    return std::ranges::all_of(condition, [&](const ArgTest& test) {
      const ArgSlot& slot = row.slots.at(test.arg);
      return slot.word >= 0 && slot.word < 6 && slot.highWord == kNoArg && slot.shift == 0 &&
             !slot.id16;
    });
  });
}

// Counts the answers in `seen`.
void checkRandomCall(const BpfProgram& filter, const Subscription& stops, const AbiTable& abi,
                     const AbiCall& row, bool mustBeExact, std::mt19937& random,
                     std::map<std::uint32_t, int>& seen) {
  CallWords words{};
  std::ranges::generate(words, [&] { return edgeValue(random); });
  words[0] = (words[0] & ~std::uint64_t{row.selectorMask}) | row.selector;
  const AbiCall* actual = findAbiCall(abi, row.number, words[0]);
  ASSERT_NE(actual, nullptr);
  const RawCall call = decodeCall(abi, actual, row.number, words);
  const std::uint32_t answer = answerOf(filter, abi, row.number, words);
  ++seen[answer];
  if (stops.matches(call.id, call.args)) {
    EXPECT_EQ(answer, kStop) << abi.name << " " << row.name;
  } else if (mustBeExact && canPushDownAll(stops, *actual)) {
    EXPECT_EQ(answer, kAllow) << abi.name << " " << row.name;
  }
}

TEST(FilterCompiler, StopsExactlyWhereTheSubscriptionMatches) {
  std::map<std::uint32_t, int> seen;
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    Subscription stops;
    for (int count = 0; count < 8; ++count) {
      const std::span<const AbiCall> rows = abiTables()[random() % abiTables().size()].calls;
      addRandomConditions(stops, rows[random() % rows.size()].id, random);
    }
    const BpfProgram filter = compileFilter(stops, {});
    for (const AbiTable& abi : abiTables()) {
      for (const AbiCall& row : abi.calls) {
        for (int round = 0; stops.has(row.id) && round < 12; ++round) {
          checkRandomCall(filter, stops, abi, row, true, random, seen);
        }
      }
    }
  }
  EXPECT_GT(seen[kStop], 5000);
  EXPECT_GT(seen[kAllow], 5000);
}

TEST(FilterCompiler, FindsEveryRowOfEveryAbi) {
  for (const unsigned percent : {0U, 5U, 50U, 95U, 100U}) {
    std::mt19937 random(percent);
    Subscription stops;
    for (const CallInfo& call : callTable()) {
      if (random() % 100 < percent) {
        stops.add(call.id);
      }
    }
    const BpfProgram filter = compileFilter(stops, {.refuseUnknown = true});
    for (const AbiTable& abi : abiTables()) {
      for (const AbiCall& row : abi.calls) {
        EXPECT_EQ(answerOf(filter, abi, row.number, {row.selector}),
                  stops.has(row.id) ? kStop : kAllow)
            << abi.name << " " << row.name;
      }
      for (int number = 0; number <= abi.calls.back().number + 1; ++number) {
        if (findAbiCall(abi, number, 0xeeee) == nullptr) {
          EXPECT_EQ(answerOf(filter, abi, number, {0xeeee}), kRefuse) << abi.name << " " << number;
        }
      }
    }
  }
}

TEST(FilterCompiler, TreatsUnknownAndRefusedNumbers) {
  Subscription unknown;
  unknown.add(Sys::unknown);
  const std::vector<std::pair<BpfProgram, std::uint32_t>> cases{
      {compileFilter({}, {}), kAllow},
      {compileFilter(unknown, {}), kStop},
      {compileFilter(unknown, {.refuseUnknown = true}), kRefuse}};
  for (const auto& [filter, expected] : cases) {
    EXPECT_EQ(runFilter(filter, {.nr = 0, .arch = 0x1234}), kRefuse);
    for (const AbiTable& abi : abiTables()) {
      EXPECT_EQ(answerOf(filter, abi, 5000), expected);
      EXPECT_EQ(answerOf(filter, abi, -1), kAllow);
      if (abi.refusedBits != 0) {
        EXPECT_EQ(answerOf(filter, abi, static_cast<int>(abi.refusedBits | 1)), kRefuse);
      }
    }
  }
}

TEST(FilterCompiler, StopsOnNumberAloneWithoutPushDown) {
  Subscription stops;
  stops.add(Sys::close, {{.arg = 0, .value = 7}});
  EXPECT_EQ(nativeAnswer(compileFilter(stops, {}), SYS_close, {8}), kAllow);
  EXPECT_EQ(nativeAnswer(compileFilter(stops, {.pushDown = false}), SYS_close, {8}), kStop);
}

TEST(FilterCompiler, MergesRunsOfNumbers) {
  EXPECT_LT(compileFilter({}, {}).size(), 20U);
  EXPECT_LT(compileFilter(Subscription::everything(), {}).size(), 20U);
}

// The kernel's cache gives up on a path that loads an argument. Here such a load ends the run.
TEST(FilterCompiler, AllowsUnsubscribedCallsWithoutLoadingArguments) {
  Subscription stops;
  stops.add(Sys::close, {{.arg = 0, .value = 7}});
  stops.add(Sys::connect);
  BpfProgram filter = compileFilter(stops, {});
  for (sock_filter& instruction : filter) {
    if (BPF_CLASS(instruction.code) == BPF_LD && instruction.k > offsetof(seccomp_data, arch)) {
      instruction = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP);
    }
  }
  for (const AbiTable& abi : abiTables()) {
    for (const AbiCall& row : abi.calls) {
      if (!stops.has(row.id) && row.selectorMask == 0) {
        EXPECT_EQ(answerOf(filter, abi, row.number), kAllow) << abi.name << " " << row.name;
      }
    }
  }
}

// With no tracer, a stop fails with ENOSYS.
TEST(FilterCompiler, TheKernelIgnoresTheUpperHalfOfAnInt) {
  Subscription stops;
  stops.add(Sys::getpgid, {{.arg = 0, .op = Compare::Less, .value = -5}});
  const ForkedChild child([&](const TestChannel& channel) {
    std::string stopped = installTestFilter(compileFilter(stops, {})) ? "" : "rejected";
    for (const std::uint64_t pid : {0xffffffff00000000U, 0xfffffffaUL, 0xfffffffbUL}) {
      stopped += ::syscall(SYS_getpgid, pid) < 0 && errno == ENOSYS ? "y" : "n";
    }
    channel.send(stopped);
  });
  EXPECT_EQ(child.receive(), "nyn");
}

TEST(FilterCompiler, AnOversizedSubscriptionStillFits) {
  std::mt19937 random(1);
  Subscription stops;
  for (const CallInfo& call : callTable()) {
    for (int count = 0; count < 3; ++count) {
      addRandomConditions(stops, call.id, random);
    }
  }
  stops.remove(Sys::close);
  stops.add(Sys::close, {{.arg = 0, .value = 7}});
  const BpfProgram filter = compileFilter(stops, {});
  EXPECT_EQ(nativeAnswer(filter, SYS_close, {8}), kAllow) << "the cheapest conditions stay";

  std::map<std::uint32_t, int> seen;
  for (const AbiTable& abi : abiTables()) {
    for (const AbiCall& row : abi.calls) {
      checkRandomCall(filter, stops, abi, row, false, random, seen);
    }
  }
  EXPECT_EQ(seen[SECCOMP_RET_KILL_PROCESS], 0);

  // The child has to report and to end.
  for (const Sys id : {Sys::sendto, Sys::exit_group, Sys::sigaltstack}) {
    stops.remove(id);
  }
  const BpfProgram installable = compileFilter(stops, {});
  EXPECT_GT(installable.size(), BPF_MAXINSNS / 2U);
  const ForkedChild child([&](const TestChannel& channel) {
    channel.send(installTestFilter(installable) ? "accepted" : "rejected");
  });
  EXPECT_EQ(child.receive(), "accepted");
}

}  // namespace
}  // namespace chaperone
