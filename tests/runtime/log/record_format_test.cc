#include <gmock/gmock.h>
#include <utf8/unchecked.h>

#include <cerrno>
#include <chrono>
#include <cmath>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "runtime/base/printable.h"
#include "runtime/log/json_format.h"
#include "runtime/log/readable_format.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::HasSubstr;

Record denial() {
  return {.time = std::chrono::system_clock::time_point(1'000'000'000s + 42us),
          .pid = 7,
          .tid = 8,
          .exe = "/usr/bin/cat",
          .supervisor = "guard",
          .action = Action::Deny,
          .syscall = "open",
          .args = {{"path", textValue("key")}, {"flags", symbolValue("O_RDONLY")}},
          .path = "/srv/key",
          .result = signedValue(-EACCES),
          .error = EACCES,
          .message = "secret",
          .where = {"guard.sup", 3}};
}

std::string json(const Record& record) {
  std::string line;
  JsonFormat().appendLine(line, record);
  return line;
}

std::string readable(const Record& record) {
  std::string line;
  appendReadableLine(line, record);
  return line;
}

// The members that an argument named "a" turns into.
std::string jsonOf(const Value& value) {
  const std::string line = json({.syscall = "x", .args = {{"a", value}}});
  const std::size_t start = line.find(R"("a":)");
  return line.substr(start, line.size() - start - 3);
}

Value listOf(const Value& first, const Value& second) {
  return {.kind = Value::Kind::List, .fields = {{"", first}, {"", second}}};
}

TEST(JsonFormat, WritesTheDocumentedKeys) {
  EXPECT_EQ(json(denial()),
            R"({"v":1,"time":"2001-09-09T01:46:40.000042Z","pid":7,"tid":8,"exe":"/usr/bin/cat",)"
            R"("supervisor":"guard","action":"deny","syscall":"open",)"
            R"("args":{"path":"key","flags":"O_RDONLY"},"path":"/srv/key","result":-13,)"
            R"("errno":"EACCES","message":"secret","where":"guard.sup:3"})"
            "\n");
}

TEST(JsonFormat, TheTimeMovesOnFromTheCachedSecond) {
  JsonFormat format;
  std::string lines;
  Record record = denial();
  format.appendLine(lines, record);
  record.time += 1500ms;
  format.appendLine(lines, record);
  EXPECT_THAT(lines, HasSubstr("01:46:41.500042Z"));
}

TEST(JsonFormat, NumbersThatADoubleCannotHoldAreStrings) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 53;
  EXPECT_EQ(jsonOf(signedValue(kLimit)), R"("a":9007199254740992)");
  EXPECT_EQ(jsonOf(signedValue(-kLimit - 1)), R"("a":"-9007199254740993")");
  EXPECT_EQ(jsonOf(unsignedValue(UINT64_MAX)), R"("a":"18446744073709551615")");
  EXPECT_EQ(jsonOf(listOf(decimalValue(0.25), decimalValue(NAN))), R"("a":[0.25,null])");
  EXPECT_EQ(jsonOf(listOf(booleanValue(true), {})), R"("a":[true,null])");
}

TEST(JsonFormat, SiblingsCarryWhatAStringCannot) {
  EXPECT_EQ(jsonOf(textValue("x\xff", true)), R"("a":"x\ufffd","a_hex":"78ff","a_truncated":true)");
  EXPECT_EQ(jsonOf(listOf(textValue("x"), textValue("\xff"))),
            R"("a":["x","\ufffd"],"a_hex":["78","ff"])");
  EXPECT_THAT(json({.exe = "\xfd", .path = "\xfe", .message = "\xff"}),
              testing::AllOf(HasSubstr(R"("exe_hex":"fd")"), HasSubstr(R"("path_hex":"fe")"),
                             HasSubstr(R"("message_hex":"ff")")));
}

TEST(JsonFormat, ADetailNeverRepeatsAKey) {
  const std::vector<Field> details{{"syscall", symbolValue("read")}, {"pid", signedValue(1)}};
  EXPECT_THAT(json({.details = details}), HasSubstr(R"("syscall":"read","detail_pid":1})"));
}

// Reads the JSON string that `text` starts with, after its opening quote.
std::string unescape(const std::string& text) {
  std::string bytes;
  for (std::size_t i = 0; text.at(i) != '"'; ++i) {
    if (text[i] != '\\') {
      bytes += text[i];
    } else if (text.at(++i) == 'u') {
      utf8::unchecked::append(std::stoul(text.substr(i + 1, 4), nullptr, 16),
                              std::back_inserter(bytes));
      i += 4;
    } else {
      bytes += "\"\\\n\r\t"s.at("\"\\nrt"s.find(text[i]));
    }
  }
  return bytes;
}

std::string recover(const std::string& members) {
  const std::string hexKey = R"("a_hex":")";
  const std::size_t hex = members.find(hexKey);
  if (hex == std::string::npos) {
    return unescape(members.substr(R"("a":")"s.size()));
  }
  std::string bytes;
  for (std::size_t i = hex + hexKey.size(); members.at(i) != '"'; i += 2) {
    bytes += static_cast<char>(std::stoi(members.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

TEST(JsonFormat, AnyBytesSurviveAndAreSafeToShow) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string bytes;
    for (auto count = random() % 8; count > 0; --count) {
      if (random() % 8 == 0) {
        bytes += static_cast<char>(random());
      } else {
        utf8::unchecked::append((random() % 0x110000) >> (random() % 16),
                                std::back_inserter(bytes));
      }
    }
    const std::string members = jsonOf(textValue(bytes));
    ASSERT_EQ(recover(members), bytes);
    ASSERT_EQ(printable(members), members);
  }
}

TEST(ReadableFormat, ReadsLikeACall) {
  EXPECT_EQ(readable(denial()),
            R"(chaperone: guard: cat[7/8]: deny open(path="key", flags=O_RDONLY) = -1 EACCES )"
            R"((Permission denied) on "/srv/key": secret (guard.sup:3))"
            "\n");
  EXPECT_EQ(readable({.supervisor = "audit",
                      .action = Action::Allow,
                      .syscall = "x",
                      .args = {{"a", listOf(textValue("\"\\", true), {})}},
                      .result = signedValue(3)}),
            R"(chaperone: audit: x(a=["\"\\"..., NULL]) = 3)"
            "\n");
}

TEST(ReadableFormat, NoTextCanForgeALine) {
  constexpr std::string_view kForged = "\nchaperone: \x1b";
  const std::string text(kForged);
  std::string line = readable({.pid = 1,
                               .exe = kForged,
                               .supervisor = kForged,
                               .syscall = text,
                               .args = {{text, symbolValue(text)}},
                               .path = "/\n",
                               .result = textValue(text),
                               .message = kForged,
                               .where = {kForged, 1}});
  line.pop_back();
  EXPECT_EQ(printable(line), line);
}

}  // namespace
}  // namespace chaperone
