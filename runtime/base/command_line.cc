#include "runtime/base/command_line.h"

#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>

#include "chaperone/errors.h"

namespace chaperone {
namespace {

// What getopt_long(3) returns, beside a letter and 0 for a long option.
constexpr int kOperand = 1;
constexpr int kMissingValue = ':';
constexpr int kRefused = '?';

std::string shortOptions(const CommandSyntax& syntax) {
  std::string letters = syntax.operandEndsOptions ? "+:" : "-:";
  for (const KnownOption& known : syntax.options) {
    if (known.letter != '\0') {
      letters += known.letter;
      letters += known.takes == Takes::Value ? ":" : "";
    }
  }
  return letters;
}

std::vector<option> longOptions(const CommandSyntax& syntax) {
  std::vector<option> names;
  for (const KnownOption& known : syntax.options) {
    if (known.name != nullptr) {
      names.push_back({known.name, known.takes == Takes::Value ? required_argument : no_argument});
    }
  }
  names.emplace_back();
  return names;
}

// The option that getopt_long(3) has just taken from `word`, and for which it returned `code`.
GivenOption givenOption(const CommandSyntax& syntax, const std::string& word, int code) {
  const auto misuse = [&](std::string_view problem) {
    return Error(fmt::format("{}; {}", problem, syntax.advice));
  };
  const std::string spelling = word.substr(0, word.find('='));
  const auto known = std::ranges::find_if(syntax.options, [&](const KnownOption& candidate) {
    return word.starts_with("--")
               ? candidate.name != nullptr && spelling.substr(2) == candidate.name
               : candidate.letter == (code == kMissingValue ? optopt : code);
  });
  if (known == syntax.options.end()) {
    throw misuse(fmt::format("unknown option '{}'", word));
  }
  if (code == kMissingValue) {
    throw misuse(fmt::format("an option needs a value: the word after {} is missing", word));
  }
  if (code == kRefused) {
    throw misuse(fmt::format("{} takes no value", spelling));
  }
  return {known->name != nullptr ? known->name : std::string(1, known->letter),
          known->takes == Takes::Value ? optarg : "", word};
}

}  // namespace

CommandLine parseCommandLine(std::span<const std::string> words, const CommandSyntax& syntax) {
  // With a leading "+" or "-" in `letters`, getopt_long(3) changes nothing in `argv`.
  std::vector<char*> argv{const_cast<char*>("")};
  for (const std::string& word : words) {
    argv.push_back(const_cast<char*>(word.c_str()));
  }
  const auto argc = static_cast<int>(argv.size());
  argv.push_back(nullptr);
  const std::string letters = shortOptions(syntax);
  const std::vector<option> names = longOptions(syntax);

  CommandLine line;
  optind = 0;  // starts afresh
  for (int code = 0, at = 1;
       (code = ::getopt_long(argc, argv.data(), letters.c_str(), names.data(), nullptr)) != -1;
       at = optind) {
    if (code == kOperand) {
      line.operands.emplace_back(optarg);
    } else {
      line.options.push_back(givenOption(syntax, argv[at], code));
      line.options.back().valueStandsApart = optind == at + 2;
    }
  }
  line.operands.insert(line.operands.end(), words.begin() + optind - 1, words.end());
  return line;
}

}  // namespace chaperone
