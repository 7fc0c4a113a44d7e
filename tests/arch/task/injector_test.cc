#include <gmock/gmock.h>

#include <array>
#include <cerrno>
#include <functional>

#include "tests/arch/scripted_run.h"

namespace chaperone {
namespace {

using testing::AnyOf;

using InjectorTest = ScriptedRunTest;

// A stat may come as a notification, which must first become a ptrace stop.
void injectAtEachEntryAndExit(bool stopsAtEnd, ScriptedRun& run, std::optional<int> dead) {
  int made = 0;
  const auto inject = [&](Tracee& tracee) {
    const std::array<CallArgument, 3> arguments{0, 0, 42};
    EXPECT_THAT(tracee.makeCall(Sys::lseek, arguments), AnyOf(42, dead ? -ESRCH : 42));
    ++made;
  };
  run.subscribe({Sys::lseek, Sys::stat});
  run.demands.memory.releases = stopsAtEnd;
  run.onEntry = [&](Tracee& tracee, const RawCall& call) {
    if (call.id != Sys::exit_group) {
      tracee.watchMemory(run.demands.memory);
      inject(tracee);
      tracee.runCall(call, true);
    }
  };
  run.onExit = [&](Tracee& tracee, std::int64_t /*result*/) { inject(tracee); };
  run.toTheEnd();
  if (!dead) {
    EXPECT_EQ(made, 4);
    EXPECT_THAT(run.resultsOf(0), testing::ElementsAre(3, 0));
  }
}

TEST_F(InjectorTest, ACallOfOursGivesItsResultOrSaysThatTheThreadHasDied) {
  for (const bool stopsAtEnd : {false, true}) {
    withAKillAtEveryStep({{Sys::lseek, {1, 2, 3}}, {Sys::stat, {4, 5}}}, {0},
                         std::bind_front(injectAtEachEntryAndExit, stopsAtEnd));
  }
}

}  // namespace
}  // namespace chaperone
