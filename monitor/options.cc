#include "monitor/options.h"

#include <fmt/core.h>

#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

namespace chaperone {
namespace {

namespace po = boost::program_options;

// The command's own options are not ours, so parsing ends at its name. A lone word is left to
// Boost, which also shows us each option's value that way, and would take `--log log` for two
// options.
std::vector<po::option> takeOperands(std::vector<std::string>& words) {
  std::vector<po::option> operands;
  if (words.size() > 1 && (words.front().size() < 2 || !words.front().starts_with('-'))) {
    for (std::string& word : std::exchange(words, {})) {
      operands.emplace_back().value.push_back(std::move(word));
    }
  }
  return operands;
}

std::vector<po::option> split(std::span<const std::string> words, std::span<const OwnOption> own) {
  po::options_description known;
  known.add_options()                                 //
      ("supervisor,s", po::value<std::string>(), "")  //
      ("param,p", po::value<std::string>(), "")       //
      ("map", po::value<std::string>(), "")           //
      ("log", po::value<std::string>(), "")           //
      ("no-push-down", "")                            //
      ("help,h", "");
  for (const OwnOption& option : own) {
    option.takesValue ? known.add_options()(option.name, po::value<std::string>(), "")
                      : known.add_options()(option.name, "");
  }
  try {
    return po::command_line_parser(std::vector(words.begin(), words.end()))
        .options(known)
        .style(po::command_line_style::unix_style & ~po::command_line_style::allow_guessing)
        .extra_style_parser(takeOperands)
        .run()
        .options;
  } catch (const po::error& error) {
    throw Error(fmt::format("{}; see 'chaperone --help'", error.what()));
  }
}

// Boost takes any word as a value, so `--log -- ls` would write to a file named `--`.
void requireValue(const po::option& option) {
  const std::vector<std::string>& words = option.original_tokens;
  if (words.size() > 1 && words[1].starts_with("--")) {
    throw Error(fmt::format("the value of {} is missing before '{}'", words[0], words[1]));
  }
}

void setOnce(std::optional<std::string>& target, const po::option& option) {
  if (target) {
    throw Error(fmt::format("--{} is given twice", option.string_key));
  }
  target = option.value.at(0);
}

}  // namespace

Options parseOptions(std::span<const std::string> words, std::span<const OwnOption> own) {
  Options options;
  for (const po::option& option : split(words, own)) {
    requireValue(option);
    const std::string& key = option.string_key;
    if (key == "supervisor") {
      options.supervisors.push_back({option.value.at(0)});
    } else if (key == "param") {
      addSetting(options.supervisors, option.value.at(0));
    } else if (key == "map") {
      setOnce(options.mappingFile, option);
    } else if (key == "log") {
      setOnce(options.logFile, option);
    } else if (key == "no-push-down") {
      options.pushDown = false;
    } else if (key == "help") {
      options.wantsHelp = true;
    } else if (!key.empty()) {
      options.own.emplace_back(key, option.value.empty() ? "true" : option.value.front());
    } else {
      options.operands.push_back(option.value.at(0));
    }
  }
  return options;
}

}  // namespace chaperone
