#include <gmock/gmock.h>

#include "tests/arch/scripted_run.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

using ResumptionTest = ScriptedRunTest;

// Untraced, the kernel would drop each of these when it is sent.
void sendIgnoredSignals(ScriptedRun& run, std::initializer_list<Clock::duration> times) {
  for (const Clock::duration time : times) {
    run.kernel.atTime(time, [&run] { run.kernel.raise(ScriptedRun::kCommand, SIGWINCH); });
  }
}

// The scripted kernel keeps no record of when a sleep began, so the wait counts from the first
// signal.
TEST_F(ResumptionTest, AWaitNeitherFailsNorGrowsWithEachIgnoredSignal) {
  withAKillAtEveryStep({{Sys::epoll_wait, {3, 0, 1, 20}}}, {0},
                       [](ScriptedRun& run, std::optional<int> dead) {
                         sendIgnoredSignals(run, {2ms, 9ms, 16ms});
                         run.toTheEnd();
                         if (!dead) {
                           EXPECT_THAT(run.resultsOf(0), ElementsAre(0));
                           EXPECT_GE(run.kernel.elapsed(), 20ms);
                           EXPECT_LT(run.kernel.elapsed(), 26ms);
                         }
                       });
}

TEST_F(ResumptionTest, AWriteThatIsCutShortIsCompleted) {
  withAKillAtEveryStep(
      {{Sys::write, {1, 0x2000, 20}}}, {0}, [](ScriptedRun& run, std::optional<int> dead) {
        sendIgnoredSignals(run, {4ms, 11ms});
        run.kernel.onEffect = [](const ScriptedKernel::Thread& thread, Sys id) {
          const ArgRegisters last = thread.registers.arguments(abiTables()[0]);
          EXPECT_TRUE(id != Sys::write || (last[2] < 20 && last[1] + last[2] == 0x2000 + 20));
        };
        run.toTheEnd();
        if (!dead) {
          EXPECT_THAT(run.resultsOf(0), ElementsAre(20));
        }
      });
}

TEST_F(ResumptionTest, ASignalAtAnyStepChangesNoResultAndRepeatsNoCall) {
  const Script script{
      {Sys::stat, {1, 2}}, {Sys::lseek, {1, 2, 3}}, {Sys::epoll_wait, {3, 0, 1, 2}}};
  for (unsigned step = 1, steps = 1; step <= steps && !HasFailure(); ++step) {
    SCOPED_TRACE(testing::Message() << "step " << step);
    ScriptedRun run(script, 0);
    run.subscribe({Sys::stat, Sys::lseek});
    run.onEntry = [](Tracee& tracee, const RawCall& call) { tracee.runCall(call, true); };
    run.kernel.atStep(step, [&] { run.kernel.raise(ScriptedRun::kCommand, SIGWINCH); });
    std::vector<Sys> effects;
    run.kernel.onEffect = [&](const ScriptedKernel::Thread& /*thread*/, Sys id) {
      if (id == Sys::stat || id == Sys::lseek) {
        effects.push_back(id);
      }
    };
    run.toTheEnd();
    EXPECT_THAT(run.resultsOf(0), ElementsAre(0, 3, 0));
    EXPECT_THAT(effects, ElementsAre(Sys::stat, Sys::lseek));
    steps = run.kernel.steps();
  }
}

}  // namespace
}  // namespace chaperone
