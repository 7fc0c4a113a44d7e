#include "ghost-emu/options.h"

#include <sys/stat.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <utility>

#include "ghost-emu/cpu/window_file.h"
#include "ghost-emu/loader/loader.h"
#include "ghost-emu/loader/sparc_header.h"
#include "runtime/base/command_line.h"

namespace chaperone::ghost {
namespace {

constexpr std::array<KnownOption, 12> kOptions{{
    {"protect", Takes::Value},
    {"windows", Takes::Value},
    {"stats", Takes::Nothing},
    {nullptr, Takes::Value, 'L'},
    {"supervisor", Takes::Value, 's'},
    {"param", Takes::Value, 'p'},
    {"log", Takes::Value},
    {"log-fd", Takes::Value},
    {"argv0", Takes::Value},
    {"monitored", Takes::Nothing},
    {"help", Takes::Nothing, 'h'},
    {"version", Takes::Nothing},
}};

unsigned parseNumber(const std::string& name, const std::string& text, unsigned least,
                     unsigned most) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || number < least || number > most) {
    throw Error(name + " cannot be '" + text + "'; use a whole number from " +
                std::to_string(least) + " to " + std::to_string(most));
  }
  return number;
}

std::string checkedSysroot(const std::string& directory) {
  struct stat status{};
  if (::stat(directory.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
    throw Error("the sysroot '" + directory + "' is not a directory");
  }
  return canonicalPath(directory);
}

}  // namespace

Options parseOptions(std::span<const std::string> words) {
  CommandLine line = parseCommandLine(
      words, {.options = kOptions, .operandEndsOptions = true, .advice = "see 'ghost-emu --help'"});
  Options options;
  std::optional<std::string> argv0;
  for (const GivenOption& option : line.options) {
    const std::string& value = option.value;
    if (option.name == "protect") {
      options.protection = value;
    } else if (option.name == "windows") {
      options.windows =
          parseNumber("--windows", value, WindowFile::kMinWindows, WindowFile::kMaxWindows);
    } else if (option.name == "stats") {
      options.printsStatistics = true;
    } else if (option.name == "L") {
      options.sysroot = checkedSysroot(value);
    } else if (option.name == "supervisor") {
      options.supervisors.push_back({value});
    } else if (option.name == "param") {
      addSetting(options.supervisors, value);
    } else if (option.name == "log") {
      options.logFile = value;
    } else if (option.name == "log-fd") {
      options.logDescriptor = static_cast<int>(parseNumber("--log-fd", value, 3, INT_MAX));
    } else if (option.name == "argv0") {
      argv0 = value;
    } else if (option.name == "monitored") {
      options.isMonitored = true;
    } else if (option.name == "help") {
      options.wantsHelp = true;
    } else if (option.name == "version") {
      options.wantsVersion = true;
    }
  }
  if (options.wantsHelp || options.wantsVersion) {
    return options;
  }
  if (line.operands.empty()) {
    throw Error("no program to run; see 'ghost-emu --help'");
  }
  options.arguments = std::move(line.operands);
  options.program = options.arguments.front();
  options.arguments.front() = argv0.value_or(options.program);
  if (options.sysroot.empty()) {
    const char* chosen = std::getenv(kSysrootVariable);
    options.sysroot =
        chosen != nullptr && *chosen != '\0' ? checkedSysroot(chosen) : kDefaultSysroot;
  }
  return options;
}

std::vector<std::string> Options::words() const {
  std::vector<std::string> all;
  const auto add = [&](const char* name, const std::string& value) {
    all.emplace_back(name);
    all.push_back(value);
  };
  if (protection) {
    add("--protect", *protection);
  }
  for (const SupervisorChoice& choice : supervisors) {
    add("-s", choice.name);
    for (const auto& [key, value] : choice.settings) {
      add("-p", std::string(key).append("=").append(value));
    }
  }
  // The default need not exist.
  if (sysroot != kDefaultSysroot) {
    add("-L", sysroot);
  }
  add("--windows", std::to_string(windows));
  if (printsStatistics) {
    all.emplace_back("--stats");
  }
  if (isMonitored) {
    all.emplace_back("--monitored");
  }
  if (logDescriptor >= 0) {
    add("--log-fd", std::to_string(logDescriptor));
  }
  add("--argv0", arguments.empty() ? "" : arguments.front());
  add("--", program);
  all.insert(all.end(), arguments.begin() + (arguments.empty() ? 0 : 1), arguments.end());
  return all;
}

}  // namespace chaperone::ghost
