// `chaperone confine` and `chaperone learn`: `run` with that supervisor first.

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "chaperone/rule_file.h"
#include "monitor/options.h"
#include "monitor/subcommands.h"
#include "monitor/supervise.h"
#include "specc/spec_cache.h"

namespace chaperone {
namespace {

// Each is also a word of a profile.
constexpr std::array kRules{"read",    "list",    "write",      "create",       "read-only",
                            "deny",    "net",     "listen",     "home",         "env",
                            "keep-fd", "timeout", "max-memory", "max-processes"};

Options parseWithRules(Words words, std::vector<KnownOption> own) {
  for (const char* rule : kRules) {
    own.push_back({rule, Takes::Value});
  }
  return parseOptions(words, own);
}

// The rules become one parameter, and every other option a parameter of its own.
Settings settingsOf(const Options& options) {
  Settings settings;
  std::string rules;
  for (const auto& [name, value] : options.own) {
    if (std::ranges::find(kRules, name) != kRules.end()) {
      rules += fmt::format("{} {}\n", name, quoteField(value));
    } else if (std::ranges::count(settings, name, &Settings::value_type::first) > 0) {
      throw Error(fmt::format("--{} is given twice", name));
    } else if (value.empty()) {
      throw Error(fmt::format("the value of --{} is empty", name));
    } else {
      settings.emplace_back(name, value);
    }
  }
  settings.emplace_back("rules", rules);
  return settings;
}

}  // namespace

int confineCommand(Words words) {
  Options options = parseWithRules(words, {{"profile", Takes::Value},
                                           {"engine", Takes::Value},
                                           {"explain", Takes::Nothing},
                                           {"keep-daemons", Takes::Nothing}});
  if (options.wantsHelp) {
    return helpCommand({});
  }
  Settings settings = settingsOf(options);
  // Programs try much that they can do without, and that is no news for a terminal.
  settings.emplace_back("events", toText(options.logFile.has_value()));
  options.supervisors.insert(options.supervisors.begin(), {"confine", settings});

  // HOME may have been changed for this run alone. With no rule, nothing is writable anyway.
  std::vector<std::string> trusted;
  if (const passwd* user = options.own.empty() ? nullptr : ::getpwuid(::geteuid())) {
    trusted.push_back(specc::cacheInHome(user->pw_dir));
  }
  superviseCommand("confine", options, trusted);
}

int learnCommand(Words words) {
  Options options = parseWithRules(words, {{"output", Takes::Value, 'o'}});
  if (options.wantsHelp) {
    return helpCommand({});
  }
  Settings settings = settingsOf(options);
  const auto output = std::ranges::find(settings, "output", &Settings::value_type::first);
  if (output == settings.end()) {
    throw Error("learn needs -o PROFILE; see 'chaperone --help'");
  }
  output->first = "profile";
  options.supervisors.insert(options.supervisors.begin(), {"learn", settings});
  superviseCommand("learn", options);
}

}  // namespace chaperone
