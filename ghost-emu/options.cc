#include "ghost-emu/options.h"

#include <getopt.h>
#include <sys/stat.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>

#include "ghost-emu/cpu/window_file.h"
#include "ghost-emu/loader/loader.h"
#include "ghost-emu/loader/sparc_header.h"

namespace chaperone::ghost {
namespace {

enum LongOption : int { Protect = 256, Windows, Stats, Log, LogFd, Argv0, Monitored, Version };

constexpr std::array<option, 12> kLongOptions{{
    {"protect", required_argument, nullptr, Protect},
    {"windows", required_argument, nullptr, Windows},
    {"stats", no_argument, nullptr, Stats},
    {"supervisor", required_argument, nullptr, 's'},
    {"param", required_argument, nullptr, 'p'},
    {"log", required_argument, nullptr, Log},
    {"log-fd", required_argument, nullptr, LogFd},
    {"argv0", required_argument, nullptr, Argv0},
    {"monitored", no_argument, nullptr, Monitored},
    {"help", no_argument, nullptr, 'h'},
    {"version", no_argument, nullptr, Version},
    {},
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
  std::vector<char*> argv{const_cast<char*>("ghost-emu")};
  for (const std::string& word : words) {
    argv.push_back(const_cast<char*>(word.c_str()));
  }
  const auto argc = static_cast<int>(argv.size());
  argv.push_back(nullptr);

  Options options;
  std::optional<std::string> argv0;
  for (int code = 0, word = 1;
       (code = ::getopt_long(argc, argv.data(), "+:L:s:p:h", kLongOptions.data(), nullptr)) != -1;
       word = optind) {
    const std::string value = optarg != nullptr ? optarg : "";
    // clang-format off
    switch (code) {
      case Protect: options.protection = value; break;
      case Windows: options.windows = parseNumber("--windows", value, WindowFile::kMinWindows, WindowFile::kMaxWindows); break;
      case Stats: options.printsStatistics = true; break;
      case Log: options.logFile = value; break;
      case LogFd: options.logDescriptor = static_cast<int>(parseNumber("--log-fd", value, 3, INT_MAX)); break;
      case Argv0: argv0 = value; break;
      case Monitored: options.isMonitored = true; break;
      case Version: options.wantsVersion = true; break;
      case 'h': options.wantsHelp = true; break;
      case 'L': options.sysroot = checkedSysroot(value); break;
      case 's': options.supervisors.push_back({value}); break;
      case 'p': addSetting(options.supervisors, value); break;
      case ':': throw Error(std::string("the value of ") + argv[word] + " is missing");
      default: throw Error(std::string("unknown option '") + argv[word] + "'; see 'ghost-emu --help'");
    }
    // clang-format on
  }
  if (options.wantsHelp || options.wantsVersion) {
    return options;
  }
  if (optind >= argc) {
    throw Error("no program to run; see 'ghost-emu --help'");
  }
  options.arguments.assign(words.begin() + optind - 1, words.end());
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
