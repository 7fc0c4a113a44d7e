#include "glob_rules.h"

#include <algorithm>

#include "chaperone/errors.h"
#include "paths.h"

namespace confine {

using chaperone::Glob;

Glob makeGlob(const Rule& rule, std::string_view pattern, std::string_view start) {
  try {
    return {pattern, start};
  } catch (const chaperone::Error& error) {
    rule.reject(error.what());
  }
}

void GlobRules::add(const Rule& rule, const std::string& startDirectory) {
  all_.push_back({rule, makeGlob(rule, rule.value, startDirectory)});
  // A name with no slash is not resolved, but whoever names the link here means its target too.
  if (rule.value.find('/') == std::string::npos && linkText(joinPath(startDirectory, rule.value))) {
    all_.push_back({rule, makeGlob(rule, "./" + rule.value, startDirectory)});
  }
}

template <class Test>
const Rule* GlobRules::findIf(Test test) const {
  const auto found = std::ranges::find_if(all_, test, &Entry::glob);
  return found != all_.end() ? &found->rule : nullptr;
}

const Rule* GlobRules::find(std::string_view path) const {
  return findIf([&](const Glob& glob) { return glob.matches(path); });
}

const Rule* GlobRules::findThatTellsApart(std::string_view one, std::string_view other) const {
  return findIf([&](const Glob& glob) { return glob.progressIn(one) != glob.progressIn(other); });
}

const Rule* GlobRules::findThrough(const std::string& path) const {
  return findIf([&](const Glob& glob) {
    return !std::ranges::includes(glob.progressIn(parentOf(path)), glob.progressIn(path));
  });
}

}  // namespace confine
