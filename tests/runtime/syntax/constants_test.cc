#include "chaperone/constants.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>

namespace chaperone {
namespace {

std::string named(std::string_view set, std::int64_t value) {
  return nameConstants(*findConstantSet(set), value).value_or("nothing");
}

TEST(Constants, NamesAFieldAndThenItsFlags) {
  EXPECT_EQ(named("open", O_RDONLY), "O_RDONLY");
  EXPECT_EQ(named("open", O_WRONLY | O_CREAT | O_CLOEXEC), "O_WRONLY|O_CREAT|O_CLOEXEC");
  EXPECT_EQ(named("socket_type", int{SOCK_RAW} | SOCK_CLOEXEC), "SOCK_RAW|SOCK_CLOEXEC");
  EXPECT_EQ(named("map", MAP_SHARED_VALIDATE), "MAP_SHARED_VALIDATE");
}

TEST(Constants, PrefersACompositeToItsParts) {
  EXPECT_EQ(named("open", O_RDWR | O_TMPFILE), "O_RDWR|O_TMPFILE");
  EXPECT_EQ(named("open", O_DIRECTORY), "O_RDONLY|O_DIRECTORY");
  EXPECT_EQ(named("open", O_WRONLY | O_SYNC), "O_WRONLY|O_SYNC");
  EXPECT_EQ(named("open", O_WRONLY | O_DSYNC), "O_WRONLY|O_DSYNC");
}

TEST(Constants, KeepsBitsThatHaveNoName) {
  EXPECT_EQ(named("open", O_WRONLY | O_CREAT | 0x40000000), "O_WRONLY|O_CREAT|0x40000000");
  EXPECT_EQ(named("open", O_ACCMODE | O_CREAT), "O_CREAT|0x3");
  EXPECT_EQ(named("prot", PROT_READ | (1LL << 40)), "PROT_READ|0x10000000000");
}

TEST(Constants, HidesTheSignExtensionOfAnInt) {
  EXPECT_EQ(named("wait", static_cast<int>(WNOHANG | __WCLONE)), "WNOHANG|__WCLONE");
  EXPECT_EQ(named("dirfd", AT_FDCWD), "AT_FDCWD");
}

TEST(Constants, AZeroFlagNamesOnlyZero) {
  EXPECT_EQ(named("prot", PROT_NONE), "PROT_NONE");
  EXPECT_EQ(named("prot", PROT_READ | PROT_EXEC), "PROT_READ|PROT_EXEC");
}

TEST(Constants, GivesNothingWhenNoMemberApplies) {
  EXPECT_EQ(named("at", 0), "nothing");
  EXPECT_EQ(named("seek", 99), "nothing");
}

TEST(Constants, CloneFlagsIncludeTheExitSignal) {
  EXPECT_EQ(named("clone", CLONE_VM | CLONE_VFORK | SIGCHLD), "CLONE_VM|CLONE_VFORK|SIGCHLD");
  EXPECT_EQ(named("clone_flags", 0x80), "CLONE_NEWTIME");
}

TEST(Constants, EveryMemberIsFoundByName) {
  for (const ConstantSet* set : constantSets()) {
    EXPECT_EQ(findConstantSet(set->name), set);
    for (const Constant& member : set->members) {
      EXPECT_EQ(findConstant(member.name), member.value) << member.name;
      EXPECT_EQ(static_cast<std::uint64_t>(member.value) & ~member.mask, 0U) << member.name;
    }
  }
  EXPECT_EQ(findConstant("O_CREATE"), std::nullopt);
  EXPECT_EQ(findConstant(""), std::nullopt);
  EXPECT_EQ(findConstantSet("O_CREAT"), nullptr);
}

TEST(Constants, ErrorsHaveTheCLibrarysNames) {
  for (int code = 1; code < 200; ++code) {
    const char* name = strerrorname_np(code);
    EXPECT_EQ(errnoName(code), name != nullptr ? name : std::to_string(code));
  }
  EXPECT_EQ(errnoName(0), "0");
  EXPECT_EQ(errnoName(-2), "-2");
}

TEST(Constants, FindsErrorsAndNothingElseAsAnErrno) {
  EXPECT_EQ(findErrno("ENOSPC"), ENOSPC);
  EXPECT_EQ(findErrno("EWOULDBLOCK"), EAGAIN);
  EXPECT_EQ(findErrno("ENOTSUP"), EOPNOTSUPP);
  EXPECT_EQ(findErrno("EPOLLIN"), std::nullopt);
}

TEST(Constants, NamesSignals) {
  EXPECT_EQ(signalName(SIGTERM), "SIGTERM");
  EXPECT_EQ(signalName(SIGIOT), "SIGABRT");
  EXPECT_EQ(signalName(40), "40");
}

}  // namespace
}  // namespace chaperone
