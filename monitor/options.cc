#include "monitor/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace chaperone {
namespace {

// getopt_long(3) takes any word as a value, so `--log -- ls` would write to a file named `--`.
void requireValue(const GivenOption& option, std::span<const KnownOption> known) {
  const auto isLetterOf = [&](const KnownOption& other) {
    return option.value == std::string{'-', other.letter};
  };
  if (option.valueStandsApart &&
      (option.value.starts_with("--") || std::ranges::any_of(known, isLetterOf))) {
    throw Error(fmt::format("the value of {} is missing before '{}'", option.word, option.value));
  }
  if (option.value.empty() && option.word.ends_with('=')) {
    throw Error(fmt::format("the value is missing after '{}'", option.word));
  }
}

void setOnce(std::optional<std::string>& target, const GivenOption& option) {
  if (target) {
    throw Error(fmt::format("--{} is given twice", option.name));
  }
  target = option.value;
}

}  // namespace

Options parseOptions(std::span<const std::string> words, std::span<const KnownOption> own) {
  std::vector<KnownOption> known{
      {"supervisor", Takes::Value, 's'},
      {"param", Takes::Value, 'p'},
      {"map", Takes::Value},
      {"log", Takes::Value},
      {"no-push-down", Takes::Nothing},
      {"stats", Takes::Nothing},
      {"help", Takes::Nothing, 'h'},
  };
  known.insert(known.end(), own.begin(), own.end());
  CommandLine line = parseCommandLine(
      words, {.options = known, .operandEndsOptions = true, .advice = "see 'chaperone --help'"});

  Options options{.operands = std::move(line.operands)};
  for (const GivenOption& option : line.options) {
    requireValue(option, known);
    if (option.name == "supervisor") {
      options.supervisors.push_back({option.value});
    } else if (option.name == "param") {
      addSetting(options.supervisors, option.value);
    } else if (option.name == "map") {
      setOnce(options.mappingFile, option);
    } else if (option.name == "log") {
      setOnce(options.logFile, option);
    } else if (option.name == "no-push-down") {
      options.pushDown = false;
    } else if (option.name == "stats") {
      options.wantsStats = true;
    } else if (option.name == "help") {
      options.wantsHelp = true;
    } else {
      const bool isFlag =
          std::ranges::find(own, option.name, &KnownOption::name)->takes == Takes::Nothing;
      options.own.emplace_back(option.name, isFlag ? "true" : option.value);
    }
  }
  return options;
}

}  // namespace chaperone
