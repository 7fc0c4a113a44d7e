#include "specc/options.h"

#include <fmt/format.h>

#include <array>

#include "chaperone/errors.h"
#include "runtime/base/command_line.h"

namespace chaperone::specc {
namespace {

using Goal = Options::Goal;

constexpr std::string_view kAdvice = "see 'specc --help'";

constexpr std::array<KnownOption, 8> kOptions{{
    {nullptr, Takes::Value, 'o'},
    {nullptr, Takes::Value, 'I'},
    {"depfile", Takes::Value},
    {"check", Takes::Nothing},
    {"emit-cpp", Takes::Nothing},
    {"cache-entry", Takes::Nothing},
    {"help", Takes::Nothing, 'h'},
    {"version", Takes::Nothing},
}};

Error misuse(std::string_view problem) { return Error{fmt::format("{}; {}", problem, kAdvice)}; }

void addOption(Options& options, const GivenOption& option) {
  if (option.name == "o") {
    options.output = option.value;
  } else if (option.name == "I") {
    options.includeDirectories.push_back(option.value);
  } else if (option.name == "depfile") {
    options.dependencyFile = option.value;
  } else if (option.name == "check") {
    options.goal = Goal::Check;
  } else if (option.name == "emit-cpp") {
    options.goal = Goal::Cpp;
  } else if (option.name == "cache-entry") {
    options.goal = Goal::CacheEntry;
  } else if (option.name == "help") {
    options.goal = Goal::Help;
  } else if (option.name == "version") {
    options.goal = Goal::Version;
  }
}

void addOperand(Options& options, const std::string& word) {
  if (word.ends_with(".cc") || word.ends_with(".cpp") || word.ends_with(".cxx")) {
    options.helpers.push_back(word);
  } else if (options.spec.empty()) {
    options.spec = word;
  } else {
    throw misuse(
        fmt::format("'{}' is a second spec, or a helper whose name does not end in .cc", word));
  }
}

}  // namespace

Options parseOptions(std::span<const std::string> words) {
  const CommandLine line = parseCommandLine(words, {.options = kOptions, .advice = kAdvice});
  Options options;
  for (const GivenOption& option : line.options) {
    addOption(options, option);
  }
  for (const std::string& operand : line.operands) {
    addOperand(options, operand);
  }
  if (options.spec.empty() && options.goal < Goal::Help) {
    throw misuse("no spec was given");
  }
  return options;
}

std::string_view usage() {
  return R"(Compiles a spec into a supervisor for 'chaperone run -s'.

Usage: specc FILE.sup [HELPER.cc]... [OPTION]...

Options:
  -o OUT           write the library to OUT, not to FILE.so in this directory
  -I DIR           also look in DIR for imports and for the helpers' headers
  --check          only report errors and warnings
  --emit-cpp       write the generated C++ to standard output, or to OUT
  --depfile FILE   list the spec and its imports in FILE, for make or ninja
  --cache-entry    write the library and its inputs to standard output, for chaperone
  -h, --help, --version

With no HELPER, extern functions come from FILE.cc. CXX names the C++ compiler.
The exit status is 1 if the spec has errors or cannot be built.
)";
}

}  // namespace chaperone::specc
