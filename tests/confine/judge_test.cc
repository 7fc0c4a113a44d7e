#include "supervisors/confine/judge.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

namespace confine {
namespace {

using namespace chaperone;

// A row that confine has never heard of, with the arguments of an old one.
CallInfo newRow(Sys like, Effect effects) {
  CallInfo call = callInfo(like);
  call.id = Sys::unknown;
  call.effects = effects;
  return call;
}

CallInfo twinOf(Sys like) { return newRow(like, callInfo(like).effects); }

TEST(NewRow, IsAllowedIfItDoesNothingOrOnlyLooks) {
  EXPECT_FALSE(isRefused(newRow(Sys::getpid, Effect::None)));
  for (const Sys like : {Sys::statx, Sys::fchdir, Sys::mprotect, Sys::getsid, Sys::fork}) {
    EXPECT_FALSE(isRefused(twinOf(like))) << callInfo(like).name;
  }
}

TEST(NewRow, IsJudgedLikeTheOldOnesWhereItsArgumentsSayEnough) {
  for (const Sys like : {Sys::openat, Sys::openat2, Sys::fchmod, Sys::renameat2, Sys::unlinkat}) {
    EXPECT_FALSE(isRefused(twinOf(like))) << callInfo(like).name;
    EXPECT_NE(fileJudgeFor(twinOf(like)).run, nullptr) << callInfo(like).name;
  }
  for (const Sys like : {Sys::tgkill, Sys::prlimit64, Sys::process_madvise}) {
    EXPECT_FALSE(isRefused(twinOf(like))) << callInfo(like).name;
    EXPECT_NE(processJudgeFor(twinOf(like)).run, nullptr) << callInfo(like).name;
  }
}

TEST(NewRow, IsRefusedWhereOnlyCodeForTheVeryCallCouldJudgeIt) {
  for (const Sys like : {Sys::creat, Sys::connect, Sys::bind, Sys::socket, Sys::ioctl, Sys::fcntl,
                         Sys::kill, Sys::clone3, Sys::unshare, Sys::mmap}) {
    EXPECT_FALSE(isRefused(callInfo(like))) << callInfo(like).name;
    EXPECT_TRUE(isRefused(twinOf(like))) << callInfo(like).name;
  }
}

TEST(NewRow, IsRefusedIfItsArgumentsDoNotFitItsEffect) {
  EXPECT_TRUE(isRefused(newRow(Sys::unlink, Effect::NamesRename)));
  EXPECT_TRUE(isRefused(newRow(Sys::rename, Effect::NamesRemove)));
  EXPECT_TRUE(isRefused(newRow(Sys::unlink, Effect::NamesMknod)));
  EXPECT_TRUE(isRefused(newRow(Sys::getpid, Effect::NamesAlter)));
}

TEST(NewRow, IsRefusedIfAnyOfItsEffectsHasNoJudge) {
  constexpr Effect kFutureEffect{std::uint64_t{1} << 63};
  for (const Effect more : {Effect::NamesMount, Effect::NamesTruncate, Effect::MemoryFaults,
                            Effect::OthersSystem, kFutureEffect}) {
    EXPECT_TRUE(isRefused(newRow(Sys::unlink, Effect::NamesRemove | more)));
  }
}

TEST(RefusedCalls, IncludeAdministrationMessageQueuesAndTracing) {
  const Subscription classes = parseCallList("system,ipc");
  std::vector<std::string_view> more;
  for (const CallInfo& call : callTable()) {
    if (ipcJudgeFor(call).decides != Effect::None) {
      EXPECT_FALSE(isRefused(call)) << call.name;
    } else if (classes.has(call.id)) {
      EXPECT_TRUE(isRefused(call)) << call.name;
    } else if (isRefused(call)) {
      more.push_back(call.name);
    }
  }
  EXPECT_THAT(more, testing::IsSupersetOf({"ptrace", "pidfd_getfd", "setns", "listns", "add_key",
                                           "request_key", "keyctl", "userfaultfd", "fanotify_init",
                                           "perf_event_open", "lsm_set_self_attr", "kcmp", "vm86",
                                           "vm86old"}));
}

}  // namespace
}  // namespace confine
