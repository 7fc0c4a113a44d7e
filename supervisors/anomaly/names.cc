#include "names.h"

#include <fnmatch.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <ranges>
#include <vector>

#include "chaperone/name_shapes.h"

namespace anomaly {
namespace {

using namespace chaperone;

constexpr std::size_t kFilesForDirectory = 3;
constexpr std::size_t kDirectoriesForTree = 4;
// The starting directory holds the program's own files beside those that it works on.
constexpr std::size_t kFilesForTop = 16;
constexpr std::size_t kDirectoriesForTop = 8;

constexpr std::size_t kMostTemporaries = 4096;

// No wildcard matches the start of a dot file's name, which keeps .ssh and .env out of a tree.
bool matches(const std::string& pattern, const std::string& path) {
  constexpr int kFlags = FNM_PATHNAME | FNM_PERIOD | FNM_EXTMATCH;
  if (!pattern.ends_with("/**")) {
    return ::fnmatch(pattern.c_str(), path.c_str(), kFlags) == 0;
  }
  std::size_t end = std::string::npos;
  for (auto slashes = std::ranges::count(pattern, '/'); slashes > 0; --slashes) {
    end = path.find('/', end + 1);
    if (end == std::string::npos) {
      return false;
    }
  }
  return path.find("/.", end) == std::string::npos &&
         ::fnmatch(pattern.substr(0, pattern.size() - 3).c_str(), path.substr(0, end).c_str(),
                   kFlags) == 0;
}

// A glob's counter would let anything follow its first digit.
std::string tightened(std::string glob) {
  const auto replace = [&](std::string_view from, std::string_view to) {
    for (std::size_t at = glob.find(from); at != std::string::npos;
         at = glob.find(from, at + to.size())) {
      glob.replace(at, from.size(), to);
    }
  };
  replace("(", "\\(");
  replace("[0-9a-f][0-9a-f]*", "+([0-9a-f])");
  replace("[0-9]*", "+([0-9])");
  return glob;
}

bool isWithin(const std::string& path, const std::string& tree) {
  return path.starts_with(tree) && (path.size() == tree.size() || path[tree.size()] == '/');
}

}  // namespace

Names::Names(std::set<std::string> directories) {
  if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/') {
    std::error_code error;
    home_ = std::filesystem::weakly_canonical(home, error);
  }
  std::erase_if(directories, [](const std::string& each) { return !mayBeTop(each); });
  directories_ = std::move(directories);
}

// By the user's real home, since a job's HOME may be its working directory, or lie in it.
bool Names::mayBeTop(const std::string& directory) {
  const passwd* user = ::getpwuid(::getuid());
  return !isSharedDirectory(directory, user != nullptr ? user->pw_dir : "/");
}

bool Names::isShared(const std::string& directory) const {
  if (directory.starts_with('.')) {
    return false;
  }
  return isSharedDirectory(directory.starts_with('~') ? home_ + directory.substr(1) : directory,
                           home_);
}

std::string Names::spell(const std::string& path) const {
  for (const std::string& directory : std::views::reverse(directories_)) {
    if (isWithin(path, directory)) {
      return "." + path.substr(directory.size());
    }
  }
  return home_.size() > 1 && isWithin(path, home_) ? "~" + path.substr(home_.size()) : path;
}

void Names::noteTemporary(const std::string& spelled) {
  if (temporaries_.size() >= kMostTemporaries) {
    temporaries_.clear();
  }
  if (const auto glob = temporaryGlob(spelled.substr(spelled.rfind('/') + 1), true, true)) {
    temporaries_[spelled] = *glob;
  }
}

bool Names::covers(const std::set<std::string>& patterns, const std::string& spelled) {
  return patterns.contains(spelled) || std::ranges::any_of(patterns, [&](const std::string& each) {
           return matches(each, spelled);
         });
}

// A number in a directory's name may tell one user from another, so only a whole number varies.
std::string Names::shapeOf(const std::string& spelled) const {
  std::string shape;
  for (std::size_t start = 0; start <= spelled.size();) {
    const std::size_t end = std::min(spelled.find('/', start), spelled.size());
    const std::string name = spelled.substr(start, end - start);
    const auto temporary = temporaries_.find(spelled.substr(0, end));
    const std::optional<std::string> series = seriesGlob(name);
    if (temporary != temporaries_.end()) {
      shape += temporary->second;
    } else {
      const bool varies = series && (end == spelled.size() || series->starts_with('['));
      shape += varies ? *series : escapeGlob(name);
    }
    shape += end < spelled.size() ? "/" : "";
    start = end + 1;
  }
  return tightened(shape);
}

void Names::add(std::set<std::string>& patterns, const std::string& pattern) const {
  patterns.insert(pattern);
  for (std::size_t end = pattern.rfind('/'); end != std::string::npos && end > 0;
       end = pattern.rfind('/', end - 1)) {
    const std::string directory = pattern.substr(0, end);
    if (isShared(directory) || isWithin(directory, "/proc")) {
      return;
    }
    std::vector<std::string> files;
    std::vector<std::string> deeper;
    std::set<std::string> inner;
    for (auto each = patterns.lower_bound(directory + "/");
         each != patterns.end() && each->starts_with(directory + "/"); ++each) {
      const std::size_t slash = each->find('/', end + 1);
      if (each->find("/.", end) == std::string::npos) {
        (slash == std::string::npos ? files : deeper).push_back(*each);
        inner.insert(each->substr(0, slash == std::string::npos ? 0 : slash));
      }
    }
    inner.erase("");
    const bool isTree =
        inner.size() >= (directory == "." ? kDirectoriesForTop : kDirectoriesForTree) ||
        patterns.contains(directory + "/**");
    if (!isTree && files.size() < (directory == "." ? kFilesForTop : kFilesForDirectory) &&
        !patterns.contains(directory + "/*")) {
      continue;
    }
    files.insert(files.end(), deeper.begin(), isTree ? deeper.end() : deeper.begin());
    for (const std::string& covered : files) {
      patterns.erase(covered);
    }
    patterns.insert(directory + (isTree ? "/**" : "/*"));
  }
}

}  // namespace anomaly
