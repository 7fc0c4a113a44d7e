// The life of a supervisor's objects.

#include <csignal>

#include "tests/runtime/scripted_tree.h"

namespace chaperone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Lifecycle = ScriptedTree;

void switchToNext(Puppet& self, Call& /*call*/) { self.switchTo("next", {{"name", "next"}}); }

TEST_F(Lifecycle, ThreadsShareAnObjectChildrenCopyItAndExecKeepsIt) {
  push("a", {.entry = [&](Puppet& self, Call&) {
         trace.push_back(toText(++self.own) + " of " + toText(++*self.shared));
       }});
  FakeTracee& thread = backend.newThread(100, 101);
  mkdir(program);
  mkdir(thread);
  FakeTracee& child = fork(200);
  mkdir(child);
  mkdir(child);
  backend.add(stop::Exec{&program, thread.tid()});
  runMkdir();
  EXPECT_THAT(trace, ElementsAre("1 of 1", "2 of 2", "3 of 3", "4 of 4", "3 of 5"));
}

TEST_F(Lifecycle, HooksRunOnTheirOwnProcess) {
  push("a", {.hook = [](Puppet& self, const std::string& hook) {
         self.log("{} {}", hook, self.pid());
       }});
  FakeTracee& child = fork(200);
  backend.add(stop::End{.tracee = &program, .isCommand = true});
  backend.add(stop::End{.tracee = &child, .isLast = true});
  run();
  EXPECT_THAT(events.lines, ElementsAre("a: exec 100", "a: fork 200", "a: end 100", "released",
                                        "a: end 200", "a: tree 100"));
}

TEST_F(Lifecycle, AnObjectIsDestroyedAtExitEvenInsideACall) {
  push("a", {.exit = note("out")});
  const auto& life = dynamic_cast<Puppet&>(policy.stack[0]->prototype()).life;
  const auto count = [&] { trace.push_back(toText(life.use_count() - 1)); };
  FakeTracee& child = fork(200);
  backend.enter(child, Sys::mkdir);
  backend.enter(backend.newThread(200, 201), Sys::mkdir);
  backend.then(count);
  backend.add(stop::ThreadEnd{201});
  backend.add(stop::End{.tracee = &child});
  backend.then(count);
  run();
  EXPECT_THAT(trace, ElementsAre("2", "1"));
}

TEST_F(Lifecycle, CallsOfTwoThreadsKeepTheirOwnArguments) {
  push("a", {.exit = [&](Puppet&, Call& call) { trace.push_back(call.arg<Path>(0).get()); }});
  FakeTracee& thread = backend.newThread(100, 101);
  backend.enter(program, Sys::mkdir, {program.put("slow")});
  mkdir(thread, "quick");
  backend.leave(program);
  run();
  EXPECT_THAT(trace, ElementsAre("quick", "slow"));
}

TEST_F(Lifecycle, AChildWhoseObjectCannotBeCopiedIsKilledAlone) {
  struct Foreign {};
  int copies = 0;
  push("a", {.copy = [&] {
         if (++copies == 2) {
           throw std::bad_alloc();
         }
         if (copies == 3) {
           throw Foreign{};
         }
       }});
  const FakeTracee& first = fork(200);
  const FakeTracee& second = fork(300);
  run();
  EXPECT_THAT(first.signals, ElementsAre(SIGKILL));
  EXPECT_THAT(second.signals, ElementsAre(SIGKILL));
  EXPECT_THAT(program.signals, IsEmpty());
}

TEST_F(Lifecycle, ATimerIsInheritedRepeatsAndStops) {
  push("a", {.entry = [](Puppet& self, Call&) { self.setTimer(1); },
             .hook =
                 [&](Puppet& self, const std::string& hook) {
                   if (hook == "timer") {
                     trace.push_back(toText(self.pid()));
                     if (++self.own == 2) {
                       self.setTimer(0);
                     }
                   }
                 }});
  mkdir(program);
  fork(200);
  for (int i = 0; i < 8; ++i) {
    backend.idle();
  }
  run();
  EXPECT_THAT(trace, testing::UnorderedElementsAre("100", "100", "200", "200"));
}

TEST_F(Lifecycle, ASignalIsSuppressedOnlyOnRequest) {
  push("a", {.signal = [](Signal& signal) { signal.suppress = signal.number == SIGHUP; }});
  push("b", {.signal = [](Signal& signal) { signal.suppress = false; }});
  backend.add(stop::SignalDelivery{&program, {.number = SIGTERM}});
  backend.then([&] { EXPECT_EQ(program.suppressed, 0); });
  backend.add(stop::SignalDelivery{&program, {.number = SIGHUP}});
  run();
  EXPECT_EQ(program.suppressed, 1);
}

TEST_F(Lifecycle, ASwitchReplacesOneLayerFromTheNextCallOn) {
  define("next", {.entry = note("next in")});
  push("old", {.entry = switchToNext, .exit = note("old out")});
  push("other", {.entry = note("other in")});
  mkdir(program);
  runMkdir();
  EXPECT_THAT(trace, ElementsAre("other in", "old out", "next in", "other in"));
  EXPECT_TRUE(program.watched.has(Sys::mkdir));
}

TEST_F(Lifecycle, ASwitchReachesLaterChildrenOnly) {
  define("next", {.entry = note("next")});
  push("old", {.entry = switchToNext, .exit = note("old")});
  FakeTracee& earlier = fork(200);
  mkdir(program);
  FakeTracee& later = fork(300);
  mkdir(earlier);
  mkdir(later);
  run();
  EXPECT_THAT(trace, ElementsAre("old", "old", "next"));
}

TEST_F(Lifecycle, AnUnguardedTreeCannotSwitchToAConfiningSupervisor) {
  define("next", {});
  push("old", {.role = Role::Intervene, .entry = switchToNext});
  runMkdir();
  EXPECT_THAT(program.signals, ElementsAre(SIGKILL));
  EXPECT_THAT(events.lines, ElementsAre(HasSubstr("give old the role Confine")));
}

TEST_F(Lifecycle, AVerdictOutsideACallKills) {
  push("a", {.hook = [](Puppet& self, const std::string& hook) {
         if (hook == "fork") {
           self.fake(0);
         }
       }});
  const FakeTracee& child = fork(200);
  run();
  EXPECT_THAT(child.signals, ElementsAre(SIGKILL));
}

}  // namespace
}  // namespace chaperone
