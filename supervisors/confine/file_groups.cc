#include "file_groups.h"

#include <map>
#include <utility>
#include <vector>

#include "file_trees.h"
#include "paths.h"
#include "profiles.h"
#include "wide_places.h"

namespace confine {
namespace {

constexpr std::size_t kGroupSize = 3;
constexpr std::size_t kMostFilesToSearch = 50'000;

}  // namespace

bool hasAncestorIn(const Paths& trees, std::string path) {
  while (path != "/") {
    path = parentOf(path);
    if (trees.contains(path)) {
      return true;
    }
  }
  return false;
}

void dropCovered(Paths& paths, const Paths& trees) {
  std::erase_if(paths, [&](const std::string& path) {
    for (std::string above = path; above != "/"; above = parentOf(above)) {
      if (trees.contains(above) && (above != path || &paths != &trees) &&
          (above == path || !isSecretName(path.substr(above.size())))) {
        return true;
      }
    }
    return false;
  });
}

bool holdsSecrets(const std::string& directory) {
  std::size_t count = 0;
  return !visitTree(directory, [&](const std::string& name, const struct statx& /*file*/) {
    return ++count < kMostFilesToSearch && !isSecretName(name);
  });
}

bool mayStandForAll(const std::string& directory, Word word, const std::string& startDirectory) {
  const bool isProject = isWithin(startDirectory, directory) || entryStatusOf(directory + "/.git");
  return !isProject && !isTooWide(directory) && !isSecretName(nameOf(directory)) &&
         (word != Word::Write || !holdsSecrets(directory));
}

void group(Paths& paths, const Paths& listed, Word word, const std::string& startDirectory) {
  Paths refused;
  for (bool hasGrown = true; std::exchange(hasGrown, false);) {
    dropCovered(paths, paths);
    std::map<std::string, std::size_t> counts;
    for (const std::string& path : paths) {
      ++counts[parentOf(path)];
    }
    for (const auto& [directory, count] : counts) {
      if (count + (listed.contains(directory) ? 1 : 0) < kGroupSize || paths.contains(directory) ||
          !refused.insert(directory).second) {
        continue;
      }
      if (mayStandForAll(directory, word, startDirectory)) {
        hasGrown = paths.insert(directory).second;
      }
    }
  }
}

Paths groupByEnding(Paths& paths) {
  std::map<std::string, std::vector<std::string>> byGlob;
  for (const std::string& path : paths) {
    const std::string name = nameOf(path);
    const std::size_t dot = name.rfind('.');
    if (dot != std::string::npos && !name.starts_with('.') && !isSecretName(name) &&
        !isDirectory(path) && !isTooWideForProject(parentOf(path)) &&
        (!isTooWide(parentOf(path)) || parentOf(parentOf(path)) == "/")) {
      byGlob[joinPath(parentOf(path), "*" + name.substr(dot))].push_back(path);
    }
  }
  Paths globs;
  for (const auto& [glob, members] : byGlob) {
    if (members.size() >= kGroupSize) {
      globs.insert(glob);
      for (const std::string& member : members) {
        paths.erase(member);
      }
    }
  }
  return globs;
}

}  // namespace confine
