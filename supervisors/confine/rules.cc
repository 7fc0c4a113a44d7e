#include "rules.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "chaperone/errors.h"
#include "chaperone/rule_file.h"
#include "paths.h"

namespace confine {
namespace {

using chaperone::RuleLine;

enum class Value : std::uint8_t { Path, Glob, Pattern, Other };

struct Spelling {
  std::string_view word;
  Value value;
};

// In the order of Word.
constexpr auto kWords = std::to_array<Spelling>({
    {"read", Value::Path},        {"may-read", Value::Pattern}, {"list", Value::Path},
    {"may-list", Value::Pattern}, {"write", Value::Path},       {"may-write", Value::Pattern},
    {"create", Value::Glob},      {"read-only", Value::Glob},   {"protect", Value::Other},
    {"deny", Value::Glob},        {"except", Value::Glob},      {"include", Value::Path},
    {"net", Value::Other},        {"listen", Value::Other},     {"share", Value::Other},
    {"home", Value::Path},        {"env", Value::Other},        {"keep-fd", Value::Other},
    {"timeout", Value::Other},    {"max-memory", Value::Other}, {"max-processes", Value::Other},
});

const Spelling& spellingOf(Word word) { return kWords.at(static_cast<std::size_t>(word)); }
std::string spell(Word word) { return std::string(spellingOf(word).word); }

bool takesPath(Word word) { return spellingOf(word).value != Value::Other; }

// A path as the value of such a rule.
std::string literally(Word word, std::string_view path) {
  const Value value = spellingOf(word).value;
  return value == Value::Path ? std::string(path)
                              : (value == Value::Glob ? escapeGlob(path) : escapePattern(path));
}

std::string escape(std::string_view name, std::string_view special) {
  std::string text;
  for (const char c : name) {
    text.append(special.find(c) != std::string_view::npos ? "\\" : "").push_back(c);
  }
  return text;
}

// Whatever needs an escape in a profile is safest as one in a shell too, in bash's $'...'.
std::string quoteForShell(const std::string& text) {
  const auto isPlain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-+:@,=%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, isPlain)) {
    return text;
  }
  std::string visible = text;
  std::erase_if(visible, [](char c) { return c == '"' || c == '\\'; });
  const bool needsEscapes = chaperone::quoteField(visible).find('\\') != std::string::npos;
  std::string quoted = needsEscapes ? "$'" : "'";
  for (const unsigned char c : text) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    if (needsEscapes && !isPlain(c)) {
      quoted += {'\\', 'x', kDigits[c / 16], kDigits[c % 16]};
    } else {
      quoted += c == '\'' ? "'\\''" : std::string(1, static_cast<char>(c));
    }
  }
  return quoted + "'";
}

void expandHome(Rule& rule) {
  if (!takesPath(rule.word) || !rule.value.starts_with('~')) {
    return;
  }
  if (rule.value != "~" && !rule.value.starts_with("~/")) {
    // A glob such as ~$* is meant as it stands, but ~bob/.ssh would silently match nothing.
    if (rule.value.find('/') != std::string::npos) {
      rule.reject("only '~/' is expanded; write another user's directory in full");
    }
    return;
  }
  const std::string home = homeDirectory();
  if (home.empty()) {
    rule.reject("there is no home directory for '~'; set HOME");
  }
  rule.value.replace(0, 1, literally(rule.word, home));
}

Rule toRule(const RuleLine& line, std::string place) {
  const std::string& first = line.fields.front();
  const auto* word = std::ranges::find(kWords, first, &Spelling::word);
  if (word == kWords.end()) {
    std::string all;
    for (const Spelling& each : kWords) {
      all.append(all.empty() ? "" : ", ").append(each.word);
    }
    line.reject("unknown rule '" + first.substr(0, 100) + "'; the rules are: " + all);
  }
  if (line.fields.size() != 2) {
    line.reject("'" + first + "' takes one value" +
                (line.fields.size() > 2 ? "; put a name with spaces in double quotes" : ""));
  }
  Rule rule{static_cast<Word>(word - kWords.begin()), line.fields[1], std::move(place)};
  if (rule.value.empty()) {
    rule.reject("the value is empty");
  }
  expandHome(rule);
  return rule;
}

}  // namespace

std::string Rule::asLine(std::string_view home) const {
  const std::string spelledHome = literally(word, home);
  const bool isAtHome = takesPath(word) && home != "/" && isWithin(value, spelledHome);
  return spell(word) + " " +
         chaperone::quoteField(isAtHome ? "~" + value.substr(spelledHome.size()) : value);
}

std::string Rule::asOption() const {
  return "--" + (word == Word::Include ? "profile" : spell(word)) + " " + quoteForShell(value);
}

void Rule::reject(std::string_view cause) const {
  constexpr std::size_t kShown = 300;
  const Rule shown{word, value.size() > kShown ? value.substr(0, kShown) + "..." : value};
  throw chaperone::Error((place.empty() ? shown.asOption() : place + ": " + shown.asLine({})) +
                         ": " + std::string(cause));
}

std::vector<Rule> readProfile(const std::string& file) {
  std::vector<Rule> rules;
  for (const RuleLine& line : chaperone::readRuleFile(file)) {
    rules.push_back(toRule(line, line.place));
  }
  return rules;
}

std::vector<Rule> readOptions(std::string_view text) {
  std::vector<Rule> rules;
  for (const RuleLine& line : chaperone::parseRules(text, "rules")) {
    rules.push_back(toRule(line, {}));
  }
  return rules;
}

std::string escapePattern(std::string_view name) { return escape(name, "*?[\\{"); }

std::optional<int> parseNumber(std::string_view text, int most) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool isWhole = error == std::errc{} && end == text.data() + text.size();
  return isWhole && number >= 0 && number <= most ? std::optional(number) : std::nullopt;
}

std::optional<double> parseAmount(std::string_view text,
                                  std::initializer_list<std::pair<const char*, double>> units) {
  constexpr double kBase = 10;
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string unit(text.substr(digits.size()));
  double number = 0;
  double divisor = 0;
  for (const char c : digits) {
    number = c == '.' ? number : (number * kBase) + (c - '0');
    divisor = c == '.' ? 1 : divisor * kBase;
  }
  for (const auto& [name, worth] : units) {
    if (::strcasecmp(unit.c_str(), name) == 0 && number > 0 && std::isfinite(number) &&
        std::ranges::count(digits, '.') <= 1) {
      return number / std::max(divisor, 1.0) * worth;
    }
  }
  return std::nullopt;
}

}  // namespace confine
