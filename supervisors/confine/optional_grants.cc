#include "optional_grants.h"

#include <algorithm>

#include "paths.h"
#include "wide_places.h"

namespace confine {
namespace {

// Where the rule leads. Links in the working directory may have come with it, and so lead nowhere;
// nor does one whose name an input has chosen.
std::optional<std::string> placeOf(const std::string& way, const std::string& start,
                                   bool followsLast) {
  std::vector<std::string> passed;
  const std::string real = tracePath(joinPath(start, way), &passed);
  const std::string last = joinPath(tracePath(parentOf(joinPath(start, way))), nameOf(way));
  const bool strays = std::ranges::any_of(passed, [&](const std::string& entry) {
    return (!way.starts_with('/') || (entry == last && !followsLast)) && linkText(entry);
  });
  return strays ? std::nullopt : std::optional(real);
}

void grantWritable(FilePolicy& files, const std::string& path) {
  const auto status = statusOf(path);
  if (status && !S_ISREG(status->st_mode)) {
    files.grant(path, S_ISDIR(status->st_mode) ? kAllRights : kMayRead | kMayWrite);
  } else {
    files.grantName(path);
    files.allowMaking(parentOf(path));
  }
}

void grantOne(FilePolicy& files, const Rule& rule, const std::string& glob,
              const std::string& start) {
  const auto [way, name] = splitGlob(glob);
  if (name.find('/') != std::string::npos) {
    rule.reject("only the last component can have wildcards");
  }
  const bool isAsWritten = glob == rule.value;
  const std::optional<std::string> path = placeOf(way, start, isAsWritten || !name.empty());
  if (!path || (!isAsWritten && name.empty() && isDirectory(*path) && isTooWideForProject(*path))) {
    return;
  }
  if (!name.empty()) {
    const FileRights reading = rule.word == Word::MayList ? kMayList : kReadRights;
    files.grantMatches(*path, rule, name, rule.word == Word::MayWrite ? kAllRights : reading);
  } else if (rule.word == Word::MayWrite) {
    grantWritable(files, *path);
  } else if (rule.word == Word::MayRead && isDirectory(*path)) {
    files.grantBarSecrets(*path);
  } else if (statusOf(*path)) {
    files.grantNamed(*path, rule.word == Word::MayList ? kMayList : kReadRights);
  }
}

}  // namespace

void grantOptional(FilePolicy& files, const Rule& rule, const CommandWords& words) {
  for (const std::string& glob : words.expand(rule)) {
    grantOne(files, rule, glob, words.startDirectory());
  }
}

}  // namespace confine
