#include <gtest/gtest.h>

#include <array>
#include <string_view>

#include "chaperone/rt_ifc.h"
#include "runtime/base/printable.h"
#include "runtime/base/suggestion.h"

// The small parts that messages are made with.

namespace chaperone {
namespace {

TEST(FillIn, ReplacesPlaceholdersAndNothingInTheValues) {
  EXPECT_EQ(fillIn("{} of {}", {"{}", "b"}), "{} of b");
  EXPECT_EQ(fillIn("{{}} {{{}}} { }", {"a"}), "{} {a} { }");
}

TEST(FillIn, LosesNothingWhenTheCountsDiffer) {
  EXPECT_EQ(fillIn("{} {}", {"a"}), "a {}");
  EXPECT_EQ(fillIn("{}:", {"a", "b"}), "a: b");
}

TEST(NearestName, FindsSlipsAndIgnoresStrangers) {
  constexpr std::array<std::string_view, 3> kNames{"audit", "inject", "read"};
  EXPECT_EQ(nearestName("adit", kNames), "audit");
  EXPECT_EQ(nearestName("raed", kNames), "read");
  EXPECT_EQ(nearestName("INJECT", kNames), "inject");
  EXPECT_EQ(nearestName("confine", kNames), std::nullopt);
  EXPECT_EQ(nearestName("", kNames), std::nullopt);
}

TEST(Printable, KeepsTextAndEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("é 日本 😀 \\ \""), "é 日本 😀 \\ \"");
  EXPECT_EQ(printable("a\n\x1b[2J\x7f"), R"(a\n\x1b[2J\x7f)");
  EXPECT_EQ(printable("\u009b\u202ex\u202c"), R"(\u009b\u202ex\u202c)");
  EXPECT_EQ(printable(printable("\t\xff")), R"(\t\xff)");
}

TEST(Printable, EscapesEveryFormOfInvalidUtf8) {
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");
  EXPECT_EQ(printable("\xe6\x97"), R"(\xe6\x97)");
}

}  // namespace
}  // namespace chaperone
