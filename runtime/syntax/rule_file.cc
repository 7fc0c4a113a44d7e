#include "chaperone/rule_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "chaperone/errors.h"
#include "runtime/base/printable.h"
#include "runtime/base/text_file.h"
#include "runtime/base/utf8.h"

namespace chaperone {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool isBlank(char c) { return c == ' ' || c == '\t' || c == '\f'; }

// Splits one line into fields.
class LineReader {
 public:
  LineReader(std::string_view text, RuleLine& line) : rest_(text), line_(&line) {}

  void readFields() {
    if (rest_.find('\0') != std::string_view::npos) {
      line_->reject("a NUL byte; this must be a text file, saved as UTF-8");
    }
    if (rest_.starts_with(kByteOrderMark)) {  // on any line, as when files are joined with cat
      rest_.remove_prefix(kByteOrderMark.size());
    }
    while (!rest_.empty() && rest_.front() != '#') {
      if (isBlank(rest_.front())) {
        take();
      } else {
        line_->fields.push_back(takeField());
      }
    }
  }

 private:
  char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  std::string takeField() {
    std::string field;
    while (!rest_.empty() && !isBlank(rest_.front())) {
      rejectLookAlike(field.empty() || field.ends_with('='));
      if (const char c = take(); c == '"') {
        takeQuoted(field);
      } else {
        field += c;
      }
    }
    return field;
  }

  // Text pasted from a shell or a document would silently make a rule that never matches.
  void rejectLookAlike(bool startsValue) const {
    const auto character = firstCharacter(rest_);
    if (!character) {
      return;
    }
    const char32_t code = character->code;
    if (startsValue && (code == '\'' || (code >= U'\u2018' && code <= U'\u201e'))) {
      line_->reject(fmt::format("{} does not quote; use plain double quotes (\")",
                                rest_.substr(0, character->size)));
    }
    if (isUnsafeToShow(code) || code == U'\u00a0' || code == U'\u202f' || code == U'\u3000') {
      line_->reject(
          fmt::format("the invisible character U+{:04X}; remove it, or put it in double quotes",
                      static_cast<unsigned>(code)));
    }
  }

  void takeQuoted(std::string& field) {
    while (!rest_.empty()) {
      const char c = take();
      if (c == '"') {
        return;
      }
      if (c == '\\' && !rest_.empty()) {
        takeEscape(field);
      } else {
        field += c;
      }
    }
    line_->reject("a double quote is not closed");
  }

  void takeEscape(std::string& field) {
    constexpr std::string_view kLetters = "\"\\nrt";
    constexpr std::string_view kMeanings = "\"\\\n\r\t";
    const char c = take();
    if (const std::size_t index = kLetters.find(c); index != std::string_view::npos) {
      field += kMeanings[index];
    } else if (c == 'x') {
      field += takeHexByte();
    } else {
      field += {'\\', c};  // kept, so that a glob's own escapes work inside quotes too
    }
  }

  char takeHexByte() {
    const std::string digits(rest_.substr(0, 2));
    const char* end = digits.data() + digits.size();
    unsigned char byte = 0;
    if (digits.size() < 2 || std::from_chars(digits.data(), end, byte, 16).ptr != end ||
        byte == 0) {
      line_->reject("\\x needs two hexadecimal digits, from 01 to ff");
    }
    rest_.remove_prefix(2);
    return static_cast<char>(byte);
  }

  std::string_view rest_;
  RuleLine* line_;
};

}  // namespace

void RuleLine::reject(std::string_view cause) const {
  throw Error(printable(fmt::format("{}: {}", place, cause)));
}

std::vector<RuleLine> readRuleFile(const std::string& file) {
  return parseRules(readWholeFile(file, kMaxRuleFileSize), file);
}

std::vector<RuleLine> parseRules(std::string_view bytes, std::string_view file) {
  const std::string text = decodeText(bytes, file);
  std::vector<RuleLine> lines;
  std::size_t number = 1;
  for (std::size_t start = 0; start < text.size(); ++number) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    RuleLine line{.place = fmt::format("{}:{}", file, number)};
    LineReader(std::string_view(text).substr(start, end - start), line).readFields();
    if (!line.fields.empty()) {
      lines.push_back(std::move(line));
    }
    start = end + 1;
  }
  return lines;
}

std::string quoteField(std::string_view field) {
  const auto isPlain = [](char c) {
    return c > ' ' && c <= '~' && c != '"' && c != '\'' && c != '#' && c != '\\';
  };
  if (!field.empty() && std::ranges::all_of(field, isPlain)) {
    return std::string(field);
  }
  std::string quoted = "\"";
  while (!field.empty()) {
    const auto character = firstCharacter(field);
    const std::string_view bytes = field.substr(0, character ? character->size : 1);
    if (!character || isUnsafeToShow(character->code)) {
      for (const unsigned char byte : bytes) {
        quoted += fmt::format("\\x{:02x}", byte);
      }
    } else {
      quoted.append(bytes == "\"" || bytes == "\\" ? "\\" : "").append(bytes);
    }
    field.remove_prefix(bytes.size());
  }
  return quoted + '"';
}

}  // namespace chaperone
