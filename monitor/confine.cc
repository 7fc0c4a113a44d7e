// `chaperone confine` and `chaperone learn`: `run` with that supervisor first.

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "chaperone/descriptor.h"
#include "chaperone/rule_file.h"
#include "chaperone/text.h"
#include "monitor/installation.h"
#include "monitor/options.h"
#include "monitor/subcommands.h"
#include "monitor/supervise.h"
#include "specc/spec_cache.h"

namespace chaperone {
namespace {

// Each is also a word of a profile.
constexpr std::array kRules{
    "read",      "list",    "write",   "create",  "may-read",   "may-list",      "may-write",
    "read-only", "protect", "deny",    "except",  "net",        "listen",        "share",
    "home",      "env",     "keep-fd", "timeout", "max-memory", "max-processes", "include"};

// The value of the `include` rule that --profile stands for.
std::string includeFor(const std::string& profile) {
  if (!bundledProfiles().contains(profile)) {
    return profile.starts_with('/') ? profile : "./" + profile;
  }
  // Either guess could be wrong, and a confined command may have left the file.
  if (std::error_code error; std::filesystem::is_regular_file(profile, error)) {
    throw Error(fmt::format(
        "{0} is both a bundled profile and a file here; write --include {0} or --profile ./{0}",
        profile));
  }
  return profile;
}

Options parseWithRules(Words words, std::vector<KnownOption> own) {
  own.push_back({"profile", Takes::Value});
  for (const char* rule : kRules) {
    own.push_back({rule, Takes::Value});
  }
  return parseOptions(words, own);
}

// The rules become one parameter, and every other option a parameter of its own.
Settings settingsOf(const Options& options) {
  Settings settings;
  std::string profiles;
  std::string rules;
  for (const auto& [name, value] : options.own) {
    if (std::ranges::find(kRules, name) != kRules.end()) {
      rules += fmt::format("{} {}\n", name, quoteField(value));
    } else if (name == "profile" && !value.empty()) {
      profiles += fmt::format("include {}\n", quoteField(includeFor(value)));
    } else if (std::ranges::count(settings, name, &Settings::value_type::first) > 0) {
      throw Error(fmt::format("--{} is given twice", name));
    } else if (value.empty()) {
      throw Error(fmt::format("the value of --{} is empty", name));
    } else {
      settings.emplace_back(name, value);
    }
  }
  settings.emplace_back("rules", profiles + rules);
  return settings;
}

bool isGiven(const Options& options, std::string_view name) {
  return std::ranges::count(options.own, name, &Settings::value_type::first) > 0;
}

// The last --profile that is a file takes the rules of the answer "always", and need not exist yet.
void prepareToAsk(Options& options) {
  for (auto option = options.own.rbegin(); option != options.own.rend(); ++option) {
    const auto [name, file] = *option;
    if (name == "profile" && !file.empty() && !bundledProfiles().contains(file)) {
      if (std::error_code error; !std::filesystem::exists(file, error) && !error) {
        fmt::print(stderr, "chaperone: there is no profile {} yet; the answer 'always' makes it\n",
                   printable(file));
        options.own.erase(std::next(option).base());
      }
      options.own.emplace_back("ask-profile", file);
      break;
    }
  }
  // The monitor leaves our session, and with it loses the way to the controlling terminal.
  if (const Descriptor terminal(::open("/dev/tty", O_RDWR | O_CLOEXEC)); terminal) {
    options.own.emplace_back("terminal",
                             toText(::fcntl(terminal.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
  }
}

}  // namespace

int confineCommand(Words words) {
  Options options = parseWithRules(words, {{"engine", Takes::Value},
                                           {"explain", Takes::Nothing},
                                           {"keep-daemons", Takes::Nothing},
                                           {"ask", Takes::Nothing},
                                           {"ask-with", Takes::Value},
                                           {"journal", Takes::Value}});
  if (options.wantsHelp) {
    return helpCommand({});
  }
  if (isGiven(options, "ask") || isGiven(options, "ask-with")) {
    prepareToAsk(options);
  }
  Settings settings = settingsOf(options);
  std::optional<std::string> journal;
  if (const auto found = std::ranges::find(settings, "journal", &Settings::value_type::first);
      found != settings.end()) {
    journal = found->second;
    settings.erase(found);
  }
  // Programs try much that they can do without, and that is no news for a terminal.
  settings.emplace_back("events", toText(options.logFile.has_value()));
  options.supervisors.insert(options.supervisors.begin(), {"confine", settings});
  if (journal) {
    options.supervisors.insert(options.supervisors.begin(), {"journal", {{"dir", *journal}}});
  }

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
