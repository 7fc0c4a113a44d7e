#include "name_shapes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "paths.h"

namespace confine {
namespace {

constexpr std::array kDatabaseEndings{".db", ".db3", ".sqlite", ".sqlite3"};
constexpr std::array<std::string_view, 3> kCompanionEndings{"-journal", "-shm", "-wal"};

bool isCacheName(const std::string& name) {
  return name == "cache" || name.ends_with(".cache") || name.ends_with("_cache") ||
         name.ends_with("-cache");
}

}  // namespace

std::vector<std::string> companionsOf(const std::string& path, bool isKnownDatabase) {
  constexpr std::string_view kMark = "SQLite format 3";
  const auto isEnding = [&](std::string_view ending) { return path.ends_with(ending); };
  const auto* own = std::ranges::find_if(kCompanionEndings, isEnding);
  const auto status = statusOf(path);
  if (own == kCompanionEndings.end() && !isKnownDatabase &&
      std::ranges::none_of(kDatabaseEndings, isEnding) &&
      (!status || !S_ISREG(status->st_mode) || readStart(path, kMark.size()) != kMark)) {
    return {};
  }
  std::vector<std::string> all;
  all.reserve(kCompanionEndings.size());
  for (const std::string_view ending : kCompanionEndings) {
    all.push_back(path.substr(0, path.size() - (own != kCompanionEndings.end() ? own->size() : 0))
                      .append(ending));
  }
  return all;
}

std::string cacheAround(const std::string& path, const std::string& top) {
  std::string cache;
  std::string inner;
  for (std::string part = path; part != "/" && part != top;
       inner = std::exchange(part, parentOf(part))) {
    if (part == userDirectory("XDG_CACHE_HOME", ".cache") || part == "/var/cache") {
      return inner != path || isDirectory(path) ? inner : "";
    }
    cache = isCacheName(nameOf(part)) && part != path && cache.empty() ? part : cache;
  }
  return cache;
}

}  // namespace confine
