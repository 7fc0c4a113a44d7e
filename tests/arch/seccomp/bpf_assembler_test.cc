#include "arch/linux/seccomp/bpf_assembler.h"

#include <gtest/gtest.h>

#include <array>
#include <utility>

#include "arch/linux/seccomp/bpf_interpreter.h"

namespace chaperone {
namespace {

using Label = BpfAssembler::Label;

constexpr std::uint16_t kLoad = BPF_LD | BPF_W | BPF_ABS;

TEST(BpfAssembler, ReachesTargetsAtEveryDistanceAroundABranchsRange) {
  for (std::uint32_t padding = 245; padding < 265; ++padding) {
    for (const int near : {0, 1}) {
      BpfAssembler code;
      const Label first = code.answer(0);
      const std::array targets{code.statement(kLoad, 4, first),
                               code.statement(kLoad, 4, code.answer(1))};
      for (std::uint32_t filler = 0; filler < padding; ++filler) {
        code.answer(100 + filler);
      }
      const Label entry =
          code.statement(kLoad, 0, code.branch(BPF_JEQ, 7, targets.at(near), targets.at(1 - near)));
      const std::vector<sock_filter> program = std::move(code).finish(entry);
      EXPECT_EQ(runFilter(program, {.nr = 7}), near) << padding;
      EXPECT_EQ(runFilter(program, {.nr = 8}), 1 - near) << padding;
    }
  }
}

TEST(BpfAssembler, SharesEqualCodeAndDropsPointlessBranches) {
  BpfAssembler code;
  const Label answer = code.answer(1);
  const Label load = code.statement(kLoad, 0, answer);
  EXPECT_EQ(code.statement(kLoad, 0, code.answer(1)), load);
  EXPECT_EQ(code.branch(BPF_JEQ, 0, load, load), load);
  EXPECT_EQ(std::move(code).finish(load).size(), 2U);
}

}  // namespace
}  // namespace chaperone
