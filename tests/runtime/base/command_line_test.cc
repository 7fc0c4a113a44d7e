#include "runtime/base/command_line.h"

#include <gmock/gmock.h>

#include <array>
#include <string>
#include <vector>

#include "chaperone/errors.h"

namespace chaperone {
namespace {

// The options as "name=value", then "|" and the operands; or the error.
std::string parsed(const std::vector<std::string>& words, bool operandEndsOptions = false) try {
  constexpr std::array<KnownOption, 3> kOptions{{{"output", Takes::Value, 'o'},
                                                 {"quiet", Takes::Nothing, 'q'},
                                                 {nullptr, Takes::Value, 'I'}}};
  const CommandLine line = parseCommandLine(words, {kOptions, operandEndsOptions, "advice"});
  std::string text;
  for (const GivenOption& option : line.options) {
    text += option.name + "=" + option.value + " ";
  }
  text += "|";
  for (const std::string& operand : line.operands) {
    text += " " + operand;
  }
  return text;
} catch (const Error& error) {
  return error.what();
}

TEST(CommandLine, TakesEverySpellingOfAValue) {
  EXPECT_EQ(parsed({"-oa", "-o", "b", "--output=c=d", "--output", "-q", "-qIe", "--output="}),
            "output=a output=b output=c=d output=-q quiet= I=e output= |");
}

TEST(CommandLine, EndsTheOptionsWhereItIsTold) {
  EXPECT_EQ(parsed({}), "|");
  EXPECT_EQ(parsed({"a", "-q", "-", "--", "-q"}), "quiet= | a - -q");
  EXPECT_EQ(parsed({"-q", "a", "-q", "--"}, true), "quiet= | a -q --");
  EXPECT_EQ(parsed({"--", "--", "-q"}, true), "| -- -q");
}

TEST(CommandLine, NamesTheWordThatIsWrong) {
  EXPECT_EQ(parsed({"a", "-qx"}), "unknown option '-qx'; advice");
  EXPECT_EQ(parsed({"--out=a"}), "unknown option '--out=a'; advice");
  EXPECT_EQ(parsed({"--out"}), "unknown option '--out'; advice");
  EXPECT_EQ(parsed({"--quiet=no"}), "--quiet takes no value; advice");
  EXPECT_EQ(parsed({"-I"}), "an option needs a value: the word after -I is missing; advice");
}

}  // namespace
}  // namespace chaperone
