#include "chaperone/call_table.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "chaperone/chaperone.h"

namespace chaperone {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

std::vector<std::string_view> classesOf(Sys id) {
  std::vector<std::string_view> names;
  for (std::size_t bit = 0; bit < callClasses().size(); ++bit) {
    if ((callInfo(id).classes >> bit & 1U) != 0) {
      names.push_back(callClasses()[bit].name);
    }
  }
  return names;
}

const ArgInfo& argOf(Sys id, std::size_t index) { return callInfo(id).args[index]; }

template <class Check>
void forEachArgument(Check check) {
  for (const CallInfo& call : callTable()) {
    for (const ArgInfo& arg : call.args) {
      SCOPED_TRACE(std::string(call.name) + " " + std::string(arg.name));
      check(call, arg);
    }
  }
}

const ArgInfo& sibling(const CallInfo& call, std::int8_t index) {
  if (index < 0 || std::cmp_greater_equal(index, call.args.size())) {
    throw Error("the row refers to an argument that it lacks");
  }
  return call.args[static_cast<std::uint8_t>(index)];
}

TEST(CallTable, IsIndexedBySysAndSearchableByName) {
  ASSERT_EQ(callTable().size(), kSysCount);
  for (std::size_t index = 0; index < kSysCount; ++index) {
    const CallInfo& call = callTable()[index];
    EXPECT_EQ(static_cast<std::size_t>(call.id), index);
    EXPECT_EQ(findCall(call.name), call.id);
    EXPECT_LE(call.args.size(), kMaxArgs);
    EXPECT_EQ(call.classes >> callClasses().size(), 0U);
  }
}

TEST(CallTable, FindsTheSpellingsOfOtherAbis) {
#ifdef __x86_64__
  EXPECT_EQ(findCall("stat64"), Sys::stat);
  EXPECT_EQ(findCall("mmap2"), Sys::mmap);
  EXPECT_EQ(findCall("send"), Sys::sendto);
#endif
  EXPECT_EQ(findCall("opne"), std::nullopt);
  EXPECT_EQ(findCall(""), std::nullopt);
}

TEST(CallTable, ClassesFollowFromTheArgumentsToo) {
  EXPECT_THAT(classesOf(Sys::openat), ElementsAre("file", "desc"));
  EXPECT_THAT(classesOf(Sys::execve), ElementsAre("file", "process"));
  EXPECT_THAT(classesOf(Sys::fstat), ElementsAre("desc"));
  EXPECT_THAT(classesOf(Sys::unknown), IsEmpty());
}

TEST(CallTable, OnlyExitsAndSignalReturnsNeverReturn) {
  std::vector<Sys> never;
  for (const CallInfo& call : callTable()) {
    if (call.result == ResultKind::Never) {
      never.push_back(call.id);
    }
  }
  EXPECT_THAT(never,
              UnorderedElementsAre(Sys::exit, Sys::exit_group, Sys::rt_sigreturn, Sys::sigreturn));
}

TEST(CallTable, LengthsComeFromArgumentsOfTheRightKind) {
  forEachArgument([](const CallInfo& call, const ArgInfo& arg) {
    if (arg.length == Length::Argument) {
      EXPECT_EQ(sibling(call, arg.lengthArg).kind, ArgKind::Integer);
    } else if (arg.length == Length::Pointer) {
      EXPECT_EQ(sibling(call, arg.lengthArg).kind, ArgKind::Struct);
      EXPECT_EQ(sibling(call, arg.lengthArg).size, 4U);
    } else {
      EXPECT_EQ(arg.lengthArg, kNoArg);
    }
    EXPECT_EQ(arg.kind == ArgKind::Struct, !arg.structName.empty());
    EXPECT_EQ(arg.meaning == IntMeaning::Constant, arg.constants != nullptr);
  });
}

TEST(CallTable, PathRulesReferToArgumentsOfTheRightKind) {
  forEachArgument([](const CallInfo& call, const ArgInfo& arg) {
    const bool followsByFlag = arg.follow == Follow::IfFlag || arg.follow == Follow::UnlessFlag;
    EXPECT_EQ(followsByFlag, arg.followMask != 0);
    EXPECT_EQ(arg.emptyPath == EmptyPath::IfFlag, arg.emptyMask != 0);
    if (followsByFlag || arg.emptyMask != 0 || arg.follow == Follow::OpenFlags) {
      EXPECT_EQ(sibling(call, arg.flagsArg).meaning, IntMeaning::Constant);
    }
    if (arg.dirArg != kNoArg) {
      EXPECT_EQ(sibling(call, arg.dirArg).meaning, IntMeaning::DirDescriptor);
    }
    if (arg.namesEntry) {
      EXPECT_EQ(arg.follow, Follow::Never);
    }
  });
}

TEST(CallTable, EveryPathOfAnAtCallHasItsDirectory) {
  forEachArgument([](const CallInfo& call, const ArgInfo& arg) {
    const bool takesDirectory =
        std::ranges::count(call.args, IntMeaning::DirDescriptor, &ArgInfo::meaning) != 0;
    EXPECT_EQ(arg.dirArg != kNoArg, arg.kind == ArgKind::Path && takesDirectory);
  });
}

TEST(CallTable, TheTwoNamesOfLinkatHaveTheirOwnRules) {
  const ArgInfo& from = argOf(Sys::linkat, 1);
  EXPECT_EQ(from.dirArg, 0);
  EXPECT_EQ(from.flagsArg, 4);
  EXPECT_EQ(from.follow, Follow::IfFlag);
  EXPECT_EQ(from.followMask, std::uint32_t{AT_SYMLINK_FOLLOW});
  EXPECT_EQ(from.emptyMask, std::uint32_t{AT_EMPTY_PATH});
  const ArgInfo& to = argOf(Sys::linkat, 3);
  EXPECT_EQ(to.dirArg, 2);
  EXPECT_TRUE(to.namesEntry);
  EXPECT_EQ(to.emptyPath, EmptyPath::Never);
}

TEST(CallTable, DescribesStructuresAndAddresses) {
  EXPECT_EQ(argOf(Sys::stat, 1).size, sizeof(struct stat));
  EXPECT_EQ(argOf(Sys::openat2, 1).follow, Follow::OpenHow);
  EXPECT_EQ(argOf(Sys::openat2, 1).flagsArg, 2);
  EXPECT_EQ(argOf(Sys::openat2, 2).size, sizeof(open_how));
  EXPECT_EQ(argOf(Sys::openat2, 2).lengthArg, 3);
  EXPECT_TRUE(argOf(Sys::bind, 1).namesEntry);
  EXPECT_EQ(argOf(Sys::connect, 1).follow, Follow::Always);
  EXPECT_EQ(argOf(Sys::accept, 1).length, Length::Pointer);
  EXPECT_EQ(argOf(Sys::sendmsg, 1).length, Length::Fixed);
  EXPECT_EQ(argOf(Sys::sendmmsg, 1).length, Length::Argument);
}

template <class T>
std::vector<std::pair<Sys, bool>> handlersOf() {
  std::vector<CallHandler> handlers;
  SupIfc::collectHandlers<T>(handlers);
  std::vector<std::pair<Sys, bool>> found;
  found.reserve(handlers.size());
  for (const CallHandler& handler : handlers) {
    found.emplace_back(handler.call, handler.atExit);
  }
  return found;
}

class Parent : public SupIfc {
 public:
  void getuid_entry() override {}
};

class Child : public Parent {
 protected:
  void close_exit(Integer& /*fd*/, Integer& /*result*/) noexcept override {}

 private:
  void stat_entry(Path& /*path*/, Struct<struct stat>& /*statbuf*/) override {}
};

TEST(SupIfc, CollectsExactlyTheOverridesWhateverTheirAccess) {
  EXPECT_THAT(handlersOf<SupIfc>(), IsEmpty());
  EXPECT_THAT(handlersOf<Child>(),
              UnorderedElementsAre(Pair(Sys::getuid, false), Pair(Sys::close, true),
                                   Pair(Sys::stat, false)));
}

}  // namespace
}  // namespace chaperone
