#include "arch/linux/seccomp/bpf_interpreter.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <cerrno>
#include <map>
#include <random>
#include <vector>

#include "tests/arch/forked_child.h"
#include "tests/arch/seccomp/kernel_filter.h"

namespace chaperone {
namespace {

using Filter = std::vector<sock_filter>;

constexpr sock_filter kAllow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
constexpr std::uint32_t kArgsOffset = offsetof(seccomp_data, args);
constexpr int kProbe = SYS_getppid;

// Runs `body` for kProbe alone, and makes eleven bits of the accumulator its errno.
Filter reporting(const Filter& body, std::uint32_t shift) {
  Filter filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kProbe, 1, 0), kAllow};
  filter.insert(filter.end(), body.begin(), body.end());
  filter.insert(filter.end(), {BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, shift),
                               BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0x7ff),
                               BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO | 0x800),
                               BPF_STMT(BPF_RET | BPF_A, 0)});
  return filter;
}

std::uint32_t kernelsAnswer(const Filter& filter, const seccomp_data& call) {
  const std::string answer =
      ForkedChild([&](const TestChannel& channel) {
        ::prctl(PR_SET_DUMPABLE, 0);  // no core file if the filter kills
        if (!installTestFilter(filter)) {
          channel.send(std::to_string(SECCOMP_RET_KILL_PROCESS));
          return;
        }
        const auto& args = call.args;
        ::syscall(call.nr, args[0], args[1], args[2], args[3], args[4], args[5]);
        channel.send(std::to_string(SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(errno)));
      }).receive();
  return answer == "gone" ? SECCOMP_RET_KILL_THREAD
                          : static_cast<std::uint32_t>(std::stoul(answer));
}

// Mostly valid, with operands around each limit.
sock_filter randomInstruction(std::mt19937& random) {
  const auto below = [&](std::uint32_t bound) {
    return static_cast<std::uint32_t>(random() % bound);
  };
  const auto make = [&](std::uint32_t code, std::uint32_t k) {
    return sock_filter{static_cast<std::uint16_t>(code), static_cast<std::uint8_t>(below(4)),
                       static_cast<std::uint8_t>(below(4)), k};
  };
  const std::uint32_t operand = below(3) != 0 ? below(34) : below(0xffffffff);
  const std::uint32_t source = below(2) * BPF_X;
  switch (below(12)) {
    case 0:
    case 1:
      return make(BPF_LD | BPF_W | BPF_ABS, kArgsOffset + 4 * below(13));
    case 2:
      return make((below(2) * BPF_LDX) | (below(3) == 0 ? BPF_LEN : BPF_IMM), operand);
    case 3:
      return make(BPF_ST + below(2), below(2));
    case 4:
      return make((below(2) * BPF_LDX) | BPF_MEM, below(4) == 0 ? 1 : 0);
    case 5:
      return make(BPF_MISC | (below(2) * BPF_TXA), 0);
    case 6:
      return make(BPF_JMP | BPF_JA, below(5));
    case 7:
      return make(BPF_JMP | (BPF_JEQ * (1 + below(4))) | source, operand);
    default:
      return make(BPF_ALU | (BPF_SUB * below(11)) | source, operand);
  }
}

TEST(BpfInterpreter, AgreesWithTheKernelOnRandomPrograms) {
  std::mt19937 random(1);
  std::map<std::uint32_t, int> actions;
  for (int round = 0; round < 1000; ++round) {
    Filter body{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, kArgsOffset), BPF_STMT(BPF_MISC | BPF_TAX, 0),
                BPF_STMT(BPF_ST, 0)};
    for (int count = 0; count < 7; ++count) {
      body.push_back(randomInstruction(random));
    }
    // A jump past the closing instructions would return an arbitrary action.
    body.insert(body.end(), 4, BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0));
    const Filter filter = reporting(body, random() % 3 * 11);

    seccomp_data call{.nr = kProbe};
    for (auto& arg : call.args) {
      arg = random() % 3 == 0 ? random() % 3 : (std::uint64_t{random()} << 32) | random();
    }
    const std::uint32_t answer = runFilter(filter, call);
    ASSERT_EQ(answer, kernelsAnswer(filter, call)) << "round " << round;
    ++actions[answer & SECCOMP_RET_ACTION_FULL];
  }
  EXPECT_GT(actions[SECCOMP_RET_ERRNO], 300);
  EXPECT_GT(actions[SECCOMP_RET_KILL_PROCESS], 100);
  EXPECT_GT(actions[SECCOMP_RET_KILL_THREAD], 3);
}

TEST(BpfInterpreter, AcceptsExactlyTheInstructionsThatTheKernelDoes) {
  // Each is jumped over, so one process can install them all.
  const auto verdicts = [](const std::function<bool(const Filter&)>& accepts) {
    std::string accepted;
    for (std::uint16_t code = 0; code < 0x120; ++code) {
      for (const std::uint32_t k : {0U, 1U, 16U, 32U, 64U}) {
        if (accepts({BPF_STMT(BPF_JMP | BPF_JA, 1), {code, 0, 0, k}, kAllow, kAllow})) {
          accepted += std::to_string(code) + "/" + std::to_string(k) + " ";
        }
      }
    }
    return accepted;
  };
  const ForkedChild kernel(
      [&](const TestChannel& channel) { channel.send(verdicts(installTestFilter)); });
  EXPECT_EQ(verdicts([](const Filter& filter) { return runFilter(filter, {}) == kAllow.k; }),
            kernel.receive());
}

TEST(BpfInterpreter, RejectsMalformedPrograms) {
  const std::vector<Filter> malformed{
      {},
      Filter(BPF_MAXINSNS + 1, kAllow),
      {kAllow, BPF_STMT(BPF_LD | BPF_LEN, 0)},
      {BPF_STMT(BPF_JMP | BPF_JA, 0xffffffff), kAllow},
      {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1), kAllow},
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0xfffff000), kAllow},
      {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1), BPF_STMT(BPF_ST, 0),
       BPF_STMT(BPF_LD | BPF_MEM, 0), kAllow},
  };
  for (const Filter& filter : malformed) {
    EXPECT_EQ(runFilter(filter, {}), SECCOMP_RET_KILL_PROCESS);
    EXPECT_EQ(kernelsAnswer(filter, {.nr = kProbe}), SECCOMP_RET_KILL_PROCESS);
  }
  EXPECT_EQ(runFilter(Filter(BPF_MAXINSNS, kAllow), {}), SECCOMP_RET_ALLOW);
}

}  // namespace
}  // namespace chaperone
