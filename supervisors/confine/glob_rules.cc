#include "glob_rules.h"

#include <algorithm>

#include "chaperone/errors.h"
#include "paths.h"

namespace confine {

using chaperone::Glob;

namespace {

template <class Test>
bool anyException(const Rule& rule, Test test) {
  for (const Exceptions* each = rule.exceptions.get(); each != nullptr; each = each->outer.get()) {
    if (std::ranges::any_of(each->globs, test)) {
      return true;
    }
  }
  return false;
}

}  // namespace

Glob makeGlob(const Rule& rule, std::string_view pattern, std::string_view start) {
  try {
    return {pattern, start};
  } catch (const chaperone::Error& error) {
    rule.reject(error.what());
  }
}

std::pair<std::string, std::string> splitGlob(std::string_view glob) {
  std::string path;
  std::size_t restStart = 0;
  for (std::size_t i = 0; i < glob.size(); ++i) {
    if (glob[i] == '*' || glob[i] == '?' || glob[i] == '[') {
      return {path.substr(0, path.rfind('/') + 1), std::string(glob.substr(restStart))};
    }
    i += glob[i] == '\\' && i + 1 < glob.size() ? 1 : 0;
    path += glob[i];
    restStart = glob[i] == '/' ? i + 1 : restStart;
  }
  return {path, ""};
}

bool isExcepted(const Rule& rule, std::string_view path) {
  // A link may have come with the tree, and must not choose what an exception uncovers.
  return anyException(rule, [&](const Glob& glob) {
    return path.starts_with(glob.prefixes().front()) && glob.matches(path);
  });
}

void GlobRules::add(const Rule& rule, const std::string& glob, const std::string& startDirectory) {
  all_.push_back({rule, makeGlob(rule, glob, startDirectory)});
  // A name with no slash is not resolved, but whoever names the link here means its target too.
  const std::string name = glob.substr(glob.starts_with("./**/") ? sizeof "./**" : 0);
  if (name.find('/') == std::string::npos && linkText(joinPath(startDirectory, name))) {
    all_.push_back({rule, makeGlob(rule, "./" + name, startDirectory)});
  }
}

template <class Test>
const Rule* GlobRules::findIf(Test test) const {
  const auto found = std::ranges::find_if(all_, test);
  return found != all_.end() ? &found->rule : nullptr;
}

const Rule* GlobRules::find(std::string_view path) const {
  return findIf([&](const Entry& entry) {
    return entry.glob.matches(path) && !isExcepted(entry.rule, path);
  });
}

const Rule* GlobRules::findThatTellsApart(std::string_view one, std::string_view other) const {
  const auto tellsApart = [&](const Glob& glob) {
    return glob.progressIn(one) != glob.progressIn(other);
  };
  return findIf([&](const Entry& entry) {
    const bool isOneFree = isExcepted(entry.rule, one);
    return isOneFree != isExcepted(entry.rule, other) ||
           (!isOneFree && (tellsApart(entry.glob) || anyException(entry.rule, tellsApart)));
  });
}

const Rule* GlobRules::findThrough(const std::string& path) const {
  return findIf([&](const Entry& entry) {
    const Glob& glob = entry.glob;
    return !std::ranges::includes(glob.progressIn(parentOf(path)), glob.progressIn(path)) &&
           !isExcepted(entry.rule, path);
  });
}

}  // namespace confine
