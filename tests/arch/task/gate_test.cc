#include <gmock/gmock.h>

#include <set>

#include "tests/arch/scripted_run.h"

namespace chaperone {
namespace {

using testing::ElementsAre;

using GateTest = ScriptedRunTest;

// Counts the renames that take effect between the verdict on an open and the open itself.
struct RaceCounter {
  RaceCounter(ScriptedRun& run, bool holds) {
    run.demands.confining = run.demands.locksNames = true;
    run.subscribe({Sys::openat});
    run.onEntry = [this, holds](Tracee& tracee, const RawCall& call) {
      if (call.id == Sys::openat) {
        ++verdicts;
        judged.insert(tracee.tid());
        if (holds) {
          tracee.holdDescriptors();
        }
      }
    };
    run.kernel.onEffect = [this, &run](const ScriptedKernel::Thread& thread, Sys id) {
      judged.erase(thread.tid);
      for (const int tid : id == Sys::rename ? judged : std::set<int>{}) {
        races += run.kernel.threads().at(tid).isKilled ? 0 : 1;
      }
    };
  }

  std::set<int> judged;
  int verdicts = 0;
  int races = 0;
};

Script openersAndRenamer() {
  const Script opens(2, {Sys::openat});
  return {{.id = Sys::fork, .child = Script(2, {Sys::rename})},
          {.id = Sys::fork, .child = opens},
          {Sys::openat}};
}

TEST_F(GateTest, WithoutAHoldARenameGetsBetweenVerdictAndLookup) {
  int races = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    ScriptedRun run(openersAndRenamer(), seed);
    const RaceCounter counter(run, false);
    run.toTheEnd();
    races += counter.races;
  }
  EXPECT_GT(races, 0);
}

TEST_F(GateTest, NoRenameOverlapsAHeldLookupAndNoDeathBlocksTheRest) {
  withAKillAtEveryStep(openersAndRenamer(), {1, 2}, [](ScriptedRun& run, std::optional<int> dead) {
    const RaceCounter counter(run, true);
    run.toTheEnd();
    EXPECT_EQ(counter.races, 0);
    EXPECT_THAT(run.resultsOf(0), ElementsAre(0, 0, 0));
    EXPECT_THAT(run.resultsOf(dead == 1 ? 2 : 1), ElementsAre(0, 0));
  });
}

// The open cannot end before the rename has, which waits at the gate behind it.
Script sleeperAndRenamer(const char* sleepsIn) {
  const ScriptedCall pause{Sys::epoll_wait, {0, 0, 0, 1}};
  return {{.id = Sys::fork,
           .child = {{.id = Sys::openat, .sleepsIn = sleepsIn, .awaits = Sys::rename}}},
          pause,
          {Sys::rename}};
}

TEST_F(GateTest, ASleeperPastItsLookupLeavesTheGateUndisturbed) {
  withAKillAtEveryStep(sleeperAndRenamer("wait_for_partner"), {1},
                       [](ScriptedRun& run, std::optional<int> dead) {
                         const RaceCounter counter(run, true);
                         run.toTheEnd();
                         EXPECT_THAT(run.resultsOf(0), ElementsAre(0, 0, 0));
                         if (!dead) {
                           EXPECT_EQ(counter.verdicts, 1);
                           EXPECT_THAT(run.resultsOf(1), ElementsAre(0));
                         }
                       });
}

TEST_F(GateTest, AnyOtherSleeperIsWokenAndJudgedAgain) {
  withAKillAtEveryStep(sleeperAndRenamer("__break_lease"), {1},
                       [](ScriptedRun& run, std::optional<int> dead) {
                         const RaceCounter counter(run, true);
                         run.toTheEnd();
                         EXPECT_THAT(run.resultsOf(0), ElementsAre(0, 0, 0));
                         if (!dead) {
                           EXPECT_EQ(counter.verdicts, 2);
                           EXPECT_THAT(run.resultsOf(1), ElementsAre(0));
                         }
                       });
}

TEST_F(GateTest, AChangeIsNotStarvedByAStreamOfLookups) {
  const ScriptedCall opener{.id = Sys::fork, .child = Script(40, {Sys::openat})};
  ScriptedRun run({opener, opener, opener, {Sys::rename}}, 0);
  const RaceCounter counter(run, true);
  int verdictsBefore = 0;
  run.kernel.onEffect = [&](const ScriptedKernel::Thread& /*thread*/, Sys id) {
    verdictsBefore = id == Sys::rename ? counter.verdicts : verdictsBefore;
  };
  run.toTheEnd();
  EXPECT_EQ(counter.verdicts, 120);
  EXPECT_LT(verdictsBefore, 20);
}

}  // namespace
}  // namespace chaperone
