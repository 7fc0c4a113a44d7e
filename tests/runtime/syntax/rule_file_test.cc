#include "chaperone/rule_file.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <string>

#include "chaperone/descriptor.h"
#include "runtime/syntax/mapping_file.h"
#include "tests/runtime/error_of.h"
#include "tests/runtime/scratch_directory.h"

namespace chaperone {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

std::vector<std::string> fieldsOf(std::string_view text) {
  return parseRules(text, "f").at(0).fields;
}

std::string ruleError(std::string_view text) {
  return errorOf([&] { return parseRules(text, "f"); });
}

TEST(RuleFile, AQuotedFieldIsReadBackAsItWas) {
  std::vector<std::string> fields{"",       "a b",     "\\*",   "\\n", "x='y'", "\u202e\u202c",
                                  "\u00a0", "\u201cq", "\ufeff"};
  for (int byte = 1; byte < 256; ++byte) {
    fields.emplace_back(1, static_cast<char>(byte));
  }
  for (const std::string& field : fields) {
    EXPECT_THAT(fieldsOf(quoteField(field)), ElementsAre(field));
  }
  EXPECT_EQ(quoteField("/a/*.b"), "/a/*.b");
}

TEST(RuleFile, ReadsTheSameHoweverItWasSaved) {
  for (const char* text : {"a b\n\nc\n", "a b\r\n\r\nc\r\n", "a b\r\rc", "\ufeffa b\n\n\ufeffc",
                           " a\t\tb # it's \"odd\n#\n\tc "}) {
    const auto lines = parseRules(text, "f");
    ASSERT_EQ(lines.size(), 2U) << text;
    EXPECT_THAT(lines[0].fields, ElementsAre("a", "b"));
    EXPECT_THAT(lines[1].fields, ElementsAre("c"));
    EXPECT_EQ(lines[1].place, "f:3");
  }
}

TEST(RuleFile, DecodesUtf16) {
  EXPECT_THAT(fieldsOf("\xff\xfex\0 \0\xe9\0\x3d\xd8\x00\xde\r\0\n\0"s), ElementsAre("x", "é😀"));
  EXPECT_THAT(fieldsOf("\xfe\xff\0x\x65\xe5"s), ElementsAre("x日"));
  EXPECT_THAT(ruleError("\xff\xfex"), StartsWith("f:1: broken UTF-16"));
  EXPECT_THAT(ruleError("\xff\xfe\n\0\x3d\xd8"s), StartsWith("f:2: broken UTF-16"));
}

TEST(RuleFile, DecodesQuotesAndEscapes) {
  EXPECT_THAT(fieldsOf(R"("a b" key="c # d" "" x#y it's)"),
              ElementsAre("a b", "key=c # d", "", "x#y", "it's"));
  EXPECT_THAT(fieldsOf(R"("\"\\\n\t\xff" "\*" \n)"), ElementsAre("\"\\\n\t\xff", "\\*", "\\n"));
}

TEST(RuleFile, NamesTheLineAndTheCause) {
  EXPECT_EQ(ruleError("a\n\"b\nc\""), "f:2: a double quote is not closed");
  EXPECT_THAT(ruleError("\"a\\"), HasSubstr("not closed"));
  EXPECT_THAT(ruleError("a\0b"s), StartsWith("f:1: a NUL byte"));
  EXPECT_THAT(ruleError(R"("\x0")"), HasSubstr("two hexadecimal digits"));
  EXPECT_THAT(ruleError(R"("\x00")"), HasSubstr("from 01"));
  EXPECT_THAT(ruleError("k='a b'"), HasSubstr("double quotes"));
  EXPECT_THAT(ruleError("“a b”"), HasSubstr("double quotes"));
  EXPECT_THAT(ruleError("a\u00a0b"), HasSubstr("U+00A0"));
}

TEST(RuleFile, ReadsAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor reader(ends[0]);
  ASSERT_EQ(::write(Descriptor(ends[1]).get(), "a b", 3), 3);
  EXPECT_THAT(readRuleFile("/dev/fd/" + std::to_string(ends[0])).at(0).fields,
              ElementsAre("a", "b"));
}

TEST(RuleFile, RefusesWhatItCannotRead) {
  EXPECT_EQ(errorOf([] { return readRuleFile("/no/file"); }),
            "cannot read '/no/file': No such file or directory");
  EXPECT_THAT(errorOf([] { return readRuleFile("/"); }), HasSubstr("Is a directory"));
  EXPECT_THAT(errorOf([] { return readRuleFile("/dev/zero"); }), HasSubstr("over the limit"));
}

TEST(MappingFile, ReadsRulesInOrder) {
  const ScratchDirectory scratch;
  scratch.write("map", "# viewers\n\"my tools/*\" audit calls=file x=\"a b=c\" y=\n* ./a=b.so\n");
  const auto rules = readMappingFile(scratch / "map", "/no/start");
  ASSERT_EQ(rules.size(), 2U);
  EXPECT_TRUE(rules[0].executable.matches("/no/start/my tools/gv"));
  EXPECT_EQ(rules[0].supervisor, "audit");
  EXPECT_THAT(rules[0].settings,
              ElementsAre(Pair("calls", "file"), Pair("x", "a b=c"), Pair("y", "")));
  EXPECT_EQ(rules[0].place, scratch / "map:2");
  EXPECT_EQ(rules[1].supervisor, "./a=b.so");
}

TEST(MappingFile, NamesTheLineAndTheCause) {
  const ScratchDirectory scratch;
  const auto errorFor = [&scratch](const std::string& rule) {
    scratch.write("map", "\n" + rule);
    return errorOf([&] { return readMappingFile(scratch / "map", "/"); });
  };
  EXPECT_THAT(errorFor("gv"), StartsWith(scratch / "map:2: no supervisor after 'gv'"));
  EXPECT_THAT(errorFor("gv path=/a"), HasSubstr("map:2: no supervisor"));
  EXPECT_THAT(errorFor("gv audit calls"), HasSubstr("map:2: 'calls' is not KEY=VALUE"));
  EXPECT_THAT(errorFor("gv audit a=1 a=2"), HasSubstr("map:2: parameter 'a' is set twice"));
  EXPECT_THAT(errorFor("g[v audit"), HasSubstr("map:2: bad glob 'g[v'"));
}

}  // namespace
}  // namespace chaperone
