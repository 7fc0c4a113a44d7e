#include "chaperone/subscription.h"

#include <gmock/gmock.h>

#include "tests/runtime/error_of.h"

namespace chaperone {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr ArgTest kFirstIsOne{.arg = 0, .value = 1};
constexpr ArgTest kSecondIsTwo{.arg = 1, .value = 2};

TEST(ArgTest, ComparesSignedUnsignedAndMasked) {
  const ArgValues args{-1, 0x42};
  EXPECT_TRUE((ArgTest{0, Compare::Less, 0}.holds(args)));
  EXPECT_FALSE((ArgTest{0, Compare::NotLess, 0}.holds(args)));
  EXPECT_FALSE((ArgTest{0, Compare::Below, 5}.holds(args)));
  EXPECT_TRUE((ArgTest{0, Compare::NotBelow, 5}.holds(args)));
  EXPECT_TRUE((ArgTest{1, Compare::Equal, 2, 3}.holds(args)));
  EXPECT_FALSE((ArgTest{1, Compare::NotEqual, 2, 3}.holds(args)));
}

TEST(Subscription, NeedsEveryTestOfAnyCondition) {
  Subscription calls;
  EXPECT_FALSE(calls.matches(Sys::read, {}));
  calls.add(Sys::read, {kFirstIsOne, kSecondIsTwo});
  calls.add(Sys::read, {{.arg = 0, .value = 7}});
  EXPECT_TRUE(calls.matches(Sys::read, {1, 2}));
  EXPECT_TRUE(calls.matches(Sys::read, {7, 0}));
  EXPECT_FALSE(calls.matches(Sys::read, {1, 0}));
  calls.remove(Sys::read);
  EXPECT_TRUE(calls.empty());
}

TEST(Subscription, KeepsOnlyTheWidestConditions) {
  Subscription calls;
  calls.add(Sys::read, {kFirstIsOne});
  calls.add(Sys::read, {kFirstIsOne});
  calls.add(Sys::read, {kSecondIsTwo, kFirstIsOne});
  calls.add(calls);
  EXPECT_THAT(calls.conditions(Sys::read), ElementsAre(Condition{kFirstIsOne}));
  calls.add(Sys::read);
  calls.add(Sys::read, {kSecondIsTwo});
  EXPECT_THAT(calls.conditions(Sys::read), ElementsAre(Condition{}));
}

TEST(Subscription, WithoutKeepsWhatTheOtherMayMiss) {
  Subscription wide;
  wide.add(Sys::read);
  Subscription narrow;
  narrow.add(Sys::read, {kFirstIsOne});
  EXPECT_TRUE(narrow.without(wide).empty());
  EXPECT_TRUE(wide.without(narrow).matches(Sys::read, {5}));
}

TEST(CallList, TakesNamesClassesAndSpaces) {
  const Subscription calls = parseCallList(" file , connect,");
  EXPECT_TRUE(calls.has(Sys::openat));
  EXPECT_TRUE(calls.has(Sys::connect));
  EXPECT_FALSE(calls.has(Sys::bind));
#ifdef __x86_64__
  EXPECT_TRUE(parseCallList("stat64").has(Sys::stat));
#endif
  EXPECT_TRUE(parseCallList("all").has(Sys::unknown));
}

TEST(CallList, ACallDoesNotHideTheClassOfTheSameName) {
  EXPECT_TRUE(parseCallList("signal").has(Sys::rt_sigaction));
  EXPECT_TRUE(parseCallList("time").has(Sys::nanosleep));
  EXPECT_TRUE(parseCallList("time").has(Sys::time));
}

TEST(CallList, SuggestsANameAndListsTheClasses) {
  EXPECT_THAT(errorOf([] { return parseCallList("read,opnat"); }),
              AllOf(HasSubstr("'opnat' (did you mean 'openat'?)"), HasSubstr("file")));
  EXPECT_THAT(errorOf([] { return parseCallList(" , "); }), HasSubstr("empty"));
}

}  // namespace
}  // namespace chaperone
