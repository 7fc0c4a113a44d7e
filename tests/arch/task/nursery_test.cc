#include <gmock/gmock.h>
#include <sched.h>

#include "tests/arch/scripted_run.h"

namespace chaperone {
namespace {

using testing::ElementsAre;

using NurseryTest = ScriptedRunTest;

void expectOnlyReportedProcessesToRun(ScriptedRun& run) {
  run.kernel.onEffect = [&run](const ScriptedKernel::Thread& thread, Sys /*id*/) {
    EXPECT_TRUE(run.alive.contains(thread.pid)) << "a child runs without supervisors";
  };
}

Script family() {
  const Script work{{Sys::getpid}};
  const ScriptedCall thread{Sys::clone, {CLONE_THREAD | CLONE_VM}, work};
  return {{.id = Sys::fork, .child = {{.id = Sys::fork, .child = work}, thread, {Sys::getpid}}},
          {Sys::getpid}};
}

TEST_F(NurseryTest, NoChildRunsBeforeItsForkIsReportedAndNoOrphanIsLeft) {
  withAKillAtEveryStep(family(), {0, 1, 2}, [](ScriptedRun& run, std::optional<int> dead) {
    expectOnlyReportedProcessesToRun(run);
    run.toTheEnd();
    if (!dead) {
      EXPECT_EQ(run.kernel.threads().size(), 4U);
      EXPECT_THAT(run.resultsOf(2), ElementsAre(0));
    }
  });
}

// The runtime asks for this at each exec. A killed task then stops once more.
TEST_F(NurseryTest, NorWhereTasksStopAtTheirEnd) {
  withAKillAtEveryStep(family(), {0, 1, 2}, [](ScriptedRun& run, std::optional<int> /*dead*/) {
    run.subscribe({Sys::fork});
    run.demands.memory.releases = true;
    run.onEntry = [&](Tracee& tracee, const RawCall& /*call*/) {
      tracee.watchMemory(run.demands.memory);
    };
    expectOnlyReportedProcessesToRun(run);
    run.toTheEnd();
  });
}

// The scripted kernel checks that each task finds its registers as it left them.
TEST_F(NurseryTest, AChildOfARewrittenCallGetsTheProgramsOwnRegisters) {
  const Script script{{Sys::clone, {SIGCHLD, 0, 1}, {{Sys::getpid}}}};
  withAKillAtEveryStep(script, {0, 1}, [](ScriptedRun& run, std::optional<int> dead) {
    run.subscribe({Sys::clone});
    run.onEntry = [](Tracee& tracee, RawCall call) {
      call.args[2] = 2;
      tracee.runCall(call, false);
    };
    run.kernel.onEffect = [](const ScriptedKernel::Thread& thread, Sys id) {
      EXPECT_TRUE(id != Sys::clone || thread.registers.arguments(abiTables().front())[2] == 2);
    };
    run.toTheEnd();
    if (!dead) {
      EXPECT_THAT(run.resultsOf(1), ElementsAre(0));
    }
  });
}

}  // namespace
}  // namespace chaperone
