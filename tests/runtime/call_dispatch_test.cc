// One call through a stack of supervisors.

#include <fcntl.h>
#include <linux/openat2.h>

#include <cerrno>
#include <csignal>

#include "tests/runtime/scripted_tree.h"

namespace chaperone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Dispatch = ScriptedTree;

void lockPath(Puppet& /*self*/, Call& call) { call.arg<Path>(0).lockVal(); }

void readPath(Puppet& /*self*/, Call& call) { std::ignore = call.arg<Path>(0).get(); }

void redirect(Puppet& /*self*/, Call& call) { call.arg<Path>(0).set("secret"); }

void guardSecret(Puppet& self, Call& call) {
  lockPath(self, call);
  if (call.arg<Path>(0).resolved() == "/secret") {
    self.abort(EACCES, call.isRecheck() ? "at second sight" : "at first sight");
  }
}

TEST_F(Dispatch, RunsEntriesInOrderAndExitsInReverse) {
  push("a", {.entry = note("a in"), .exit = note("a out")});
  push("b", {.entry = note("b in"), .exit = note("b out")});
  runMkdir();
  EXPECT_THAT(trace, ElementsAre("a in", "b in", "b out", "a out"));
}

TEST_F(Dispatch, TheFirstVerdictDecides) {
  push("a", {.entry = [](Puppet& self, Call&) {
         self.fake(7);
         self.abort(EPERM);
         self.kill(SIGKILL);
       }});
  push("b", {.entry = note("b in"), .exit = note("b out")});
  runMkdir();
  EXPECT_EQ(program.result, 7);
  EXPECT_FALSE(program.ran);
  EXPECT_THAT(program.signals, IsEmpty());
  EXPECT_THAT(trace, IsEmpty());
}

TEST_F(Dispatch, ObserversAndEarlierSupervisorsSeeARefusal) {
  const auto noteError = [&](Puppet&, Call& call) { trace.push_back(toText(call.error())); };
  push("earlier", {.exit = noteError});
  push("guard", {.entry = guardSecret, .exit = note("guard out")});
  push("observer", {.role = Role::Observe, .entry = note("seen"), .exit = noteError});
  runMkdir("secret");
  EXPECT_THAT(trace, ElementsAre("seen", toText(EACCES), toText(EACCES)));
  EXPECT_THAT(events.lines, ElementsAre("guard: at first sight"));
}

TEST_F(Dispatch, AKilledCallDoesNotRun) {
  push("a", {.entry = [](Puppet& self, Call&) { self.kill(SIGTERM); }});
  runMkdir();
  EXPECT_THAT(program.signals, ElementsAre(SIGTERM));
  EXPECT_EQ(program.result, -EPERM);
  EXPECT_FALSE(program.ran);
}

TEST_F(Dispatch, ALockedValueIsCheckedAgainAfterARewrite) {
  push("guard", {.entry = guardSecret});
  push("rewriter", {.entry = redirect});
  runMkdir();
  EXPECT_EQ(program.result, -EACCES);
  EXPECT_THAT(events.lines, ElementsAre("guard: at second sight"));
}

TEST_F(Dispatch, AnUnlockedValueIsNotCheckedAgain) {
  push("reader", {.entry = [&](Puppet&, Call& call) { trace.push_back(call.arg<Path>(0).get()); }});
  push("rewriter", {.entry = redirect});
  runMkdir();
  EXPECT_THAT(trace, ElementsAre("dir"));
  EXPECT_EQ(program.kernelReads(0), "secret");
}

TEST_F(Dispatch, AnIntegerThatWasReadIsCheckedAgain) {
  push("reader",
       {.entry = [&](Puppet&, Call& call) { trace.push_back(toText(call.arg<Integer>(1))); }});
  push("rewriter", {.entry = [](Puppet&, Call& call) { call.arg<Integer>(1).set(1); }});
  runMkdir();
  EXPECT_THAT(trace, ElementsAre(toText(0755), "1"));
}

TEST_F(Dispatch, ANewValueIsCheckedAgainWhenItsLengthIsCut) {
  push("rewriter", {.call = Sys::write,
                    .entry = [](Puppet&, Call& call) { call.arg<Buffer>(1).set("rm -r /tmp/x"); }});
  push("guard", {.call = Sys::write, .entry = [&](Puppet&, Call& call) {
                   call.arg<Buffer>(1).lockVal();
                   trace.emplace_back(call.arg<Buffer>(1).get());
                 }});
  push("cutter",
       {.call = Sys::write, .entry = [](Puppet&, Call& call) { call.arg<Integer>(2).set(7); }});
  backend.call(program, Sys::write, {1, program.put("ls"), 2});
  run();
  EXPECT_THAT(trace, ElementsAre("rm -r /tmp/x", "rm -r /"));
  EXPECT_EQ(program.kernelReads(1), "rm -r /");
}

TEST_F(Dispatch, ANewValueIsCheckedAgainWhenItsLengthIsRaised) {
  push("rewriter",
       {.call = Sys::write, .entry = [](Puppet&, Call& call) { call.arg<Buffer>(1).set("abc"); }});
  push("guard", {.call = Sys::write, .entry = [&](Puppet&, Call& call) {
                   call.arg<Buffer>(1).lockVal();
                   trace.emplace_back(call.arg<Buffer>(1).get());
                 }});
  push("raiser",
       {.call = Sys::write, .entry = [](Puppet&, Call& call) { call.arg<Integer>(2).set(5); }});
  backend.call(program, Sys::write, {1, program.put("ls"), 2});
  run();
  EXPECT_THAT(trace, ElementsAre("abc", std::string("abc\0\0", 5)));
}

TEST_F(Dispatch, ALengthRaisedBeyondAllMeasureFailsTheCall) {
  push("a", {.call = Sys::write, .entry = [](Puppet&, Call& call) {
               call.arg<Buffer>(1).set("abc");
               call.arg<Integer>(2).set(INT64_MAX);
             }});
  backend.call(program, Sys::write, {1, program.put("ls"), 2});
  run();
  EXPECT_FALSE(program.ran);
  EXPECT_THAT(events.lines, testing::SizeIs(1));
}

struct ExtensibleStruct : ScriptedTree {
  void pushSize(std::int64_t size) {
    push("resizer", {.call = Sys::openat2,
                     .entry = [size](Puppet&, Call& call) { call.arg<Integer>(3).set(size); }});
  }
  void runOpenat2() {
    const std::int64_t how = program.put(std::string(2 * sizeof(open_how), '\0'));
    backend.call(program, Sys::openat2, {AT_FDCWD, program.put("file"), how, sizeof(open_how)});
    run();
  }
};

TEST_F(ExtensibleStruct, ANewOneIsCheckedAgainWhenItsSizeIsCut) {
  push("rewriter", {.call = Sys::openat2, .entry = [](Puppet&, Call& call) {
                      call.arg<Struct<open_how>>(2).set({.resolve = RESOLVE_BENEATH});
                    }});
  push("guard", {.call = Sys::openat2, .entry = [&](Puppet&, Call& call) {
                   call.arg<Struct<open_how>>(2).lockVal();
                   trace.push_back(toText(call.arg<Struct<open_how>>(2).get().resolve));
                 }});
  pushSize(offsetof(open_how, resolve));
  runOpenat2();
  EXPECT_THAT(trace, ElementsAre(toText(RESOLVE_BENEATH), "0"));
}

TEST_F(ExtensibleStruct, ANameThatRestsOnItIsCheckedAgainWhenItsSizeChanges) {
  push("guard", {.call = Sys::openat2, .entry = [&](Puppet&, Call& call) {
                   call.arg<Path>(1).lockVal();
                   trace.push_back(call.arg<Path>(1).resolved());
                 }});
  pushSize(2 * sizeof(open_how));
  runOpenat2();
  EXPECT_THAT(trace, ElementsAre("/file", "/file"));
}

TEST_F(Dispatch, ARewriteCanMeetAConditionThatFailedBefore) {
  push("guard", {.condition = {{.arg = 1, .value = 0777}},
                 .entry = [](Puppet& self, Call&) { self.abort(EACCES); }});
  push("rewriter", {.entry = [](Puppet&, Call& call) { call.arg<Integer>(1).set(0777); }});
  runMkdir();
  EXPECT_EQ(program.result, -EACCES);
}

TEST_F(Dispatch, SupervisorsThatNeverAgreeFailTheCall) {
  const auto append = [](Puppet& self, Call& call) {
    lockPath(self, call);
    call.arg<Path>(0).set(call.arg<Path>(0).get() + "x");
  };
  push("a", {.entry = append});
  push("b", {.entry = append});
  runMkdir();
  EXPECT_EQ(program.result, -EPERM);
  EXPECT_THAT(events.lines, ElementsAre(HasSubstr("keep rewriting")));
}

TEST_F(Dispatch, AnEntryHandlerCostsNoExitStopAndNoRead) {
  push("a", {.entry = note("in")});
  runMkdir();
  EXPECT_TRUE(program.ran);
  EXPECT_FALSE(program.reportsExit);
  EXPECT_EQ(program.reads, 0);
}

TEST_F(Dispatch, SkipExitHoldsForOneCall) {
  push("a", {.entry =
                 [](Puppet& self, Call& call) {
                   if (++self.own == 2) {
                     call.skipExit();
                   }
                 },
             .exit = [&](Puppet& self, Call&) { trace.push_back(toText(self.own)); }});
  mkdir(program);
  mkdir(program);
  backend.then([&] { EXPECT_FALSE(program.reportsExit); });
  runMkdir();
  EXPECT_THAT(trace, ElementsAre("1", "3"));
}

TEST_F(Dispatch, AValueIsReadOnceForAllSupervisors) {
  push("a", {.entry = readPath, .exit = readPath});
  push("b", {.entry = readPath});
  runMkdir();
  EXPECT_EQ(program.reads, 1);
}

TEST_F(Dispatch, OnlyALockKeepsTheProgramFromChangingAValue) {
  push("a", {.entry = [](Puppet& self, Call& call) {
         (++self.own == 1 ? readPath : lockPath)(self, call);
       }});
  for (int i = 0; i < 2; ++i) {
    const std::int64_t path = program.put("dir");
    backend.enter(program, Sys::mkdir, {path});
    backend.then([this, path] {
      program.write(Address{static_cast<std::uint64_t>(path)}, "bad");
      trace.push_back(program.kernelReads(0));
    });
  }
  run();
  EXPECT_THAT(trace, ElementsAre("bad", "dir"));
}

TEST_F(Dispatch, AnOuterSupervisorSeesTheResultThatAnInnerOneSet) {
  push("outer", {.exit = [](Puppet&, Call& call) { call.result().set(call.result().get() * 2); }});
  push("inner", {.exit = [](Puppet&, Call& call) { call.result().set(21); }});
  runMkdir();
  EXPECT_EQ(program.result, 42);
}

TEST_F(Dispatch, ABadPointerFailsAsInTheKernelWithNoEvent) {
  push("guard", {.entry = guardSecret});
  backend.call(program, Sys::mkdir, {8});
  run();
  EXPECT_EQ(program.result, -EFAULT);
  EXPECT_FALSE(program.ran);
  EXPECT_THAT(events.lines, IsEmpty());
}

TEST_F(Dispatch, WhatCannotBeReadIsRefusedWithAnEvent) {
  push("guard", {.entry = guardSecret});
  program.isOpaque = true;
  runMkdir();
  EXPECT_FALSE(program.ran);
  EXPECT_THAT(events.lines, ElementsAre("guard: its memory is closed"));
}

TEST_F(Dispatch, WhatCannotBeReadPassesAnObserverWithOneWarning) {
  push("observer", {.role = Role::Observe, .entry = readPath});
  program.isOpaque = true;
  mkdir(program);
  runMkdir();
  EXPECT_TRUE(program.ran);
  EXPECT_THAT(events.lines, ElementsAre("observer: its memory is closed"));
}

TEST_F(Dispatch, WhatCannotBeReadAfterTheCallKills) {
  push("guard", {.exit = readPath});
  program.isOpaque = true;
  runMkdir();
  EXPECT_THAT(program.signals, ElementsAre(SIGKILL));
}

TEST_F(Dispatch, WhatCannotBeLockedIsRefused) {
  push("guard", {.entry = guardSecret});
  program.hasNoRoom = true;
  runMkdir();
  EXPECT_EQ(program.result, -ENOMEM);
  EXPECT_FALSE(program.ran);
}

TEST_F(Dispatch, ALockedNameThatDoesNotResolveIsRefused) {
  push("guard", {.entry = guardSecret});
  program.lookupError = ELOOP;
  runMkdir();
  EXPECT_EQ(program.result, -ELOOP);
  EXPECT_FALSE(program.ran);
}

TEST_F(Dispatch, ASupervisorThatBreaksARuleKillsTheProgram) {
  const std::vector<std::function<void(Puppet&, Call&)>> mistakes{
      [](Puppet&, Call&) { throw std::runtime_error("its own"); },
      [](Puppet& self, Call&) { self.abort(0); },
      [](Puppet& self, Call&) { self.kill(0); },
      [](Puppet& self, Call&) { self.switchTo("nonesuch"); },
      [](Puppet&, Call& call) { std::ignore = call.arg<Buffer>(0); },
      [](Puppet&, Call& call) { std::ignore = call.result(); },
      [](Puppet&, Call& call) { call.arg<Path>(0).set(std::string(1, '\0')); },
  };
  push("a", {.entry = [&](Puppet& self, Call& call) {
         mistakes.at(static_cast<std::size_t>(self.own++))(self, call);
       }});
  for (std::size_t i = 0; i < mistakes.size(); ++i) {
    mkdir(program);
    backend.then([this, i] { EXPECT_FALSE(program.ran) << "mistake " << i; });
  }
  run();
  EXPECT_EQ(program.signals, std::vector(mistakes.size(), SIGKILL));
}

TEST_F(Dispatch, AnObserverMayNotAct) {
  push("a", {.role = Role::Observe, .entry = redirect});
  push("b", {.role = Role::Observe, .entry = [](Puppet& self, Call&) { self.fake(0); }});
  runMkdir();
  EXPECT_THAT(events.lines, ElementsAre(HasSubstr("cannot change"), HasSubstr("cannot call fake")));
  EXPECT_FALSE(program.ran);
}

}  // namespace
}  // namespace chaperone
