#include "glob_rules.h"

#include <algorithm>

#include "chaperone/errors.h"
#include "file_trees.h"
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
  const auto addOne = [&](const std::string& pattern) {
    all_.push_back({rule, makeGlob(rule, pattern, startDirectory)});
    index_.add(all_.size() - 1, pattern, all_.back().glob);
  };
  addOne(glob);
  // A name with no slash is not resolved, but whoever names the link here means its target too.
  const std::string name = glob.substr(glob.starts_with("./**/") ? sizeof "./**" : 0);
  if (name.find('/') == std::string::npos && linkText(joinPath(startDirectory, name))) {
    addOne("./" + name);
  }
}

template <class Test>
const Rule* GlobRules::findIf(Test test) const {
  const auto found = std::ranges::find_if(all_, test);
  return found != all_.end() ? &found->rule : nullptr;
}

const Rule* GlobRules::find(std::string_view path) const {
  for (const std::size_t number : index_.candidatesFor(path)) {
    if (const Entry& entry = all_[number];
        entry.glob.matches(path) && !isExcepted(entry.rule, path)) {
      return &entry.rule;
    }
  }
  return nullptr;
}

const Rule* GlobRules::findThatTellsApart(const std::string& from, const std::string& to) const {
  const auto tellsApart = [&](const Glob& glob) {
    return glob.progressIn(from) != glob.progressIn(to) || glob.matches(from) != glob.matches(to);
  };
  const Rule* doubtful = nullptr;
  for (const Entry& entry : all_) {
    if (isExcepted(entry.rule, from) && isExcepted(entry.rule, to)) {
      continue;
    }
    if (tellsApart(entry.glob)) {
      return &entry.rule;
    }
    doubtful = doubtful == nullptr && anyException(entry.rule, tellsApart) ? &entry.rule : doubtful;
  }
  // A package manager moves directories into node_modules, and most of those hold no such name.
  const auto staysAlike = [&](const std::string& name, const struct statx& /*file*/) {
    return (find(joinPath(from, name)) == nullptr) == (find(joinPath(to, name)) == nullptr);
  };
  return doubtful != nullptr && !visitTree(from, staysAlike) ? doubtful : nullptr;
}

const Rule* GlobRules::findThrough(const std::string& path) const {
  return findIf([&](const Entry& entry) {
    const Glob& glob = entry.glob;
    return !std::ranges::includes(glob.progressIn(parentOf(path)), glob.progressIn(path)) &&
           !isExcepted(entry.rule, path);
  });
}

}  // namespace confine
