#include "specc/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "chaperone/errors.h"

namespace chaperone::specc {
namespace {

using Goal = Options::Goal;

struct GoalFlag {
  std::string_view flag;
  Goal goal;
};

constexpr std::array<GoalFlag, 6> kGoals{{{"--check", Goal::Check},
                                          {"--emit-cpp", Goal::Cpp},
                                          {"--cache-entry", Goal::CacheEntry},
                                          {"--help", Goal::Help},
                                          {"-h", Goal::Help},
                                          {"--version", Goal::Version}}};

Error misuse(std::string_view problem) {
  return Error{fmt::format("{}; see 'specc --help'", problem)};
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
  Options options;
  bool takesOptions = true;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto value = [&](std::size_t flagLength) {
      if (word->size() == flagLength && word + 1 == words.end()) {
        throw misuse(fmt::format("{} needs a value", *word));
      }
      return word->size() == flagLength ? *++word : word->substr(flagLength);
    };
    if (!takesOptions || !word->starts_with('-')) {
      addOperand(options, *word);
    } else if (*word == "--") {
      takesOptions = false;
    } else if (word->starts_with("-o")) {
      options.output = value(2);
    } else if (word->starts_with("-I")) {
      options.includeDirectories.push_back(value(2));
    } else if (*word == "--depfile") {
      options.dependencyFile = value(word->size());
    } else if (const auto* flag = std::ranges::find(kGoals, *word, &GoalFlag::flag);
               flag != kGoals.end()) {
      options.goal = flag->goal;
    } else {
      throw misuse(fmt::format("unknown option '{}'", *word));
    }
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
