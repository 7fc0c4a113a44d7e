// See "Conditional includes" in git-config(1).

#include "git_conditions.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "paths.h"

namespace confine {
namespace {

using Names = std::span<const std::string>;

bool matchesNames(Names pattern, Names names, int flags) {
  if (pattern.empty() || names.empty()) {
    return pattern.empty() && names.empty();
  }
  if (pattern.front() == "**") {
    return pattern.size() == 1 || matchesNames(pattern.subspan(1), names, flags) ||
           matchesNames(pattern, names.subspan(1), flags);
  }
  return ::fnmatch(pattern.front().c_str(), names.front().c_str(), flags) == 0 &&
         matchesNames(pattern.subspan(1), names.subspan(1), flags);
}

bool matches(const std::string& pattern, const std::string& text, int flags = 0) {
  return matchesNames(splitAt(pattern + (pattern.ends_with('/') ? "**" : ""), '/'),
                      splitAt(text, '/'), flags);
}

// The one that git would find from there, or else one that might be made there.
std::string gitDirectoryOf(const std::string& place) {
  for (std::string above = place; above != "/"; above = parentOf(above)) {
    if (entryStatusOf(above + "/.git")) {
      return above + "/.git";
    }
  }
  return joinPath(place, ".git");
}

// What follows `start` in the lines of a repository's file, with blanks left out.
std::vector<std::string> valuesIn(const std::string& file, std::string_view start) {
  constexpr std::size_t kMaxSize = std::size_t{64} << 10;
  const auto status = entryStatusOf(file);
  const std::string text = status && S_ISREG(status->st_mode) ? readStart(file, kMaxSize) : "";
  std::vector<std::string> values;
  for (std::string line : splitAt(text, '\n')) {
    std::erase_if(line, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '"'; });
    if (line.starts_with(start)) {
      values.push_back(line.substr(start.size()));
    }
  }
  return values;
}

bool holdsIn(const std::string& gitDirectory, const std::string& condition,
             const std::string& config) {
  constexpr std::string_view kRemote = "hasconfig:remote.*.url:";
  const bool isRemote = condition.starts_with(kRemote);
  std::string pattern = condition.substr(isRemote ? kRemote.size() : condition.find(':') + 1);
  if (isRemote || condition.starts_with("onbranch:")) {
    return std::ranges::any_of(isRemote ? valuesIn(gitDirectory + "/config", "url=")
                                        : valuesIn(gitDirectory + "/HEAD", "ref:refs/heads/"),
                               [&](const std::string& value) { return matches(pattern, value); });
  }
  if (pattern.starts_with("~/") || pattern.starts_with("./")) {
    pattern.replace(0, 1, pattern[0] == '~' ? homeDirectory() : parentOf(config));
  }
  return condition.starts_with("gitdir") &&
         matches((pattern.starts_with('/') ? "" : "**/") + pattern, gitDirectory,
                 condition.starts_with("gitdir/i:") ? FNM_CASEFOLD : 0);
}

}  // namespace

bool isConditionMet(const std::string& key, const std::string& config,
                    const std::vector<std::string>& places) {
  const std::size_t start = key.find('.') + 1;
  const std::string condition = key.substr(start, key.rfind('.') - start);
  return std::ranges::any_of(places, [&](const std::string& place) {
    return holdsIn(gitDirectoryOf(place), condition, config);
  });
}

}  // namespace confine
