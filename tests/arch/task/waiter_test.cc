#include <gmock/gmock.h>

#include <algorithm>
#include <map>

#include "tests/arch/scripted_run.h"

namespace chaperone {
namespace {

using WaiterTest = ScriptedRunTest;

Script crowd(std::size_t processes, Script each) {
  return Script(processes, {.id = Sys::fork, .child = std::move(each)});
}

TEST_F(WaiterTest, NoStopIsLostToCoalescedSignalsOrBehindAZombie) {
  withAKillAtEveryStep(
      crowd(3, {{Sys::getpid}, {Sys::stat}}), {1, 3}, [](ScriptedRun& run, std::optional<int>) {
        run.subscribe({Sys::getpid, Sys::stat});
        run.onEntry = [](Tracee& tracee, const RawCall& /*call*/) { tracee.answerCall(7); };
        run.toTheEnd();
        EXPECT_THAT(run.resultsOf(2), testing::ElementsAre(7, 7));
      });
}

// The second size is a large tree, in which sweeps are put off.
TEST_F(WaiterTest, BusyProcessesStarveNoOther) {
  constexpr int kCalls = 30;
  for (const std::size_t size : {8U, 40U}) {
    Script work(kCalls, {Sys::getpid});
    work.insert(work.begin(), {.id = Sys::read, .sleepsIn = "pipe_read", .awaits = Sys::close});
    Script script = crowd(size, work);
    script.push_back({Sys::close});
    ScriptedRun run(script, 0);
    run.subscribe({Sys::getpid});
    std::map<int, int> calls;
    run.onEntry = [&](Tracee& tracee, const RawCall& /*call*/) {
      if (++calls[tracee.tid()] == kCalls) {
        EXPECT_EQ(calls.size(), size) << "one has finished before another was served";
      }
    };
    run.toTheEnd();
    EXPECT_EQ(calls.size(), size);
  }
}

TEST_F(WaiterTest, ARequestToQuitIsHeardWhileStopsKeepComing) {
  ScriptedRun run(crowd(8, Script(500, {Sys::getpid})), 0);
  run.subscribe({Sys::getpid});
  int calls = 0;
  run.onEntry = [&](Tracee& /*tracee*/, const RawCall& /*call*/) {
    if (++calls == 100) {
      run.kernel.askToQuit();
    }
  };
  run.toTheEnd();
  EXPECT_TRUE(run.hasQuit);
  EXPECT_LT(calls, 400);
  for (const auto& [tid, thread] : run.kernel.threads()) {
    EXPECT_TRUE(thread.isKilled);
  }
}

}  // namespace
}  // namespace chaperone
