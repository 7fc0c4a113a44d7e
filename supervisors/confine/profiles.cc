#include "profiles.h"

#include <algorithm>
#include <memory>

#include "glob_rules.h"
#include "paths.h"
#include "wide_places.h"

namespace confine {
namespace {

constexpr std::size_t kMostIncludes = 64;
constexpr std::string_view kEnding = ".profile";

std::string bundledDirectory() {
  return joinPath(parentOf(parentOf(linkText("/proc/self/exe").value_or(""))),
                  "share/chaperone/profiles");
}

std::string bundledFile(const Rule& include) {
  const std::string file = joinPath(bundledDirectory(), include.value).append(kEnding);
  if (!statusOf(file)) {
    include.reject("no bundled profile has this name; see 'chaperone list', or write ./" +
                   include.value + " for a file");
  }
  return file;
}

// As the user would spell it, since it goes into messages.
std::string fileOf(const Rule& include) {
  const std::string includer = include.place.substr(0, include.place.rfind(':'));
  const auto status = statusOf(includer);
  const std::string name = include.value.substr(include.value.starts_with("./") ? 2 : 0);
  const bool isBeside = status && S_ISREG(status->st_mode) && !name.starts_with('/');
  return isBeside ? includer.substr(0, includer.rfind('/') + 1) + name : name;
}

class Includer {
 public:
  Includer(const std::string& startDirectory, std::vector<std::string>& files)
      : start_(&startDirectory), files_(&files) {}

  void add(const std::vector<Rule>& rules, std::shared_ptr<const Exceptions> outer) {
    const auto exceptions = std::make_shared<Exceptions>(Exceptions{.outer = std::move(outer)});
    for (const Rule& rule : rules) {
      if (rule.word == Word::Except) {
        exceptions->globs.push_back(makeGlob(rule, rule.value, *start_));
      } else if (rule.word == Word::Include) {
        include(rule, exceptions);
      } else {
        all_.emplace_back(rule).exceptions = exceptions;
      }
    }
  }

  std::vector<Rule> take() { return std::move(all_); }

 private:
  void include(const Rule& rule, const std::shared_ptr<const Exceptions>& exceptions) {
    const bool isOurs = namesBundledProfile(rule.value);
    const std::string file = isOurs ? bundledFile(rule) : fileOf(rule);
    const std::string real = realPath(file).value_or(file);
    if (std::ranges::count(open_, real) > 0) {
      rule.reject("this profile includes itself");
    }
    if (++count_ > kMostIncludes) {
      rule.reject("the limit is " + std::to_string(kMostIncludes) + " profiles");
    }
    if (!statusOf(file) && !rule.place.empty()) {
      rule.reject("there is no file " + file);
    }
    const std::vector<Rule> rules = readProfile(file);
    const auto writesHere = [](const Rule& each) {
      return each.word == Word::Write && each.value == ".";
    };
    if (isOurs && std::ranges::any_of(rules, writesHere) && isTooWideForProject(*start_)) {
      rule.reject("it would let the command change all of " + *start_ +
                  "; start it in the project's own directory");
    }
    if (!isOurs) {
      files_->push_back(file);
    }
    open_.push_back(real);
    add(rules, exceptions);
    open_.pop_back();
  }

  const std::string* start_;
  std::vector<std::string>* files_;
  std::vector<Rule> all_;
  std::vector<std::string> open_;
  std::size_t count_ = 0;
};

}  // namespace

bool namesBundledProfile(const std::string& value) {
  return value.find_first_of("/.") == std::string::npos;
}

bool isBundled(const Rule& rule) { return isWithin(rule.place, bundledDirectory()); }

std::vector<Rule> withIncludes(const std::vector<Rule>& rules, const std::string& startDirectory,
                               std::vector<std::string>& files) {
  Includer includer(startDirectory, files);
  includer.add(rules, nullptr);
  return includer.take();
}

bool isSecretName(std::string_view name, bool isStrict) {
  const auto load = [](bool keepsExceptions) {
    GlobRules all;
    std::vector<std::string> files;
    for (Rule& rule : withIncludes({{Word::Include, "secrets"}}, "/", files)) {
      rule.exceptions = keepsExceptions ? rule.exceptions : nullptr;
      all.add(rule, rule.value, "/");
    }
    return all;
  };
  static const GlobRules kSecrets = load(true);
  static const GlobRules kStrict = load(false);
  return (isStrict ? kStrict : kSecrets).find(joinPath("/", name)) != nullptr;
}

}  // namespace confine
