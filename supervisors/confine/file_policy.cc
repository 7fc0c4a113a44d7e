#include "file_policy.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <ranges>
#include <tuple>

#include "paths.h"
#include "profiles.h"

namespace confine {

void FilePolicy::grant(const std::string& path, FileRights rights) {
  grants_[path] |= rights;
  fenceRules_.push_back({path, rights});
}

void FilePolicy::grantIfNew(const std::string& path) {
  if (const auto real = realPath(path); real && (rightsOn(*real) & kMayRead) == 0) {
    grant(*real, kReadRights);
  }
}

void FilePolicy::grantNamed(const std::string& path, FileRights rights) {
  const auto status = statusOf(path);
  const bool isFile = status && S_ISREG(status->st_mode) && (rights & kMayRead) != 0;
  if (!isFile || (rightsOn(parentOf(path)) & kMayRead) == 0) {
    grant(path, rights);
    hasNamedFiles_ |= isFile;
  }
}

void FilePolicy::grantBarSecrets(const std::string& directory) {
  std::ignore = isSecretName("");  // so that it fails now, if at all
  grant(directory, kMayList);
  matches_.emplace(directory, Matches{{"*", "/"}, kReadRights, true});
}

void FilePolicy::grantMatches(const std::string& directory, const Rule& rule,
                              const std::string& glob, FileRights rights) {
  std::ignore = isSecretName("");
  matches_.emplace(directory, Matches{makeGlob(rule, glob, "/"), rights, glob.starts_with('.')});
  if (rights == kAllRights) {
    allowMaking(directory);
  }
}

void FilePolicy::allowMaking(std::string directory) {
  for (; !entryStatusOf(directory) && errno == ENOENT; directory = parentOf(directory)) {
    toMake_.insert(directory);
  }
}

void FilePolicy::grantDescriptor(int fd, const std::string& path, const struct stat& status,
                                 FileRights rights) {
  const auto named = entryStatusOf(path);
  if (named && named->st_dev == status.st_dev && named->st_ino == status.st_ino) {
    grants_[path] |= rights;
  } else {
    nameless_[{status.st_dev, status.st_ino}] |= rights;
  }
  fenceRules_.push_back({"/proc/self/fd/" + std::to_string(fd), rights});
}

void FilePolicy::add(const Rule& rule, const std::string& startDirectory) {
  const std::string path = joinPath(startDirectory, rule.value);
  if (rule.word == Word::Deny) {
    denied_.add(rule, rule.value, startDirectory);
  } else if (rule.word == Word::ReadOnly) {
    addReadOnly(rule, startDirectory);
  } else if (rule.word == Word::Create) {
    addCreate(rule, startDirectory);
  } else if (rule.word == Word::Write) {
    addWrite(rule, path);
  } else if (const auto real = realPath(path)) {
    grantNamed(*real, rule.word == Word::List ? kMayList : kReadRights);
  } else {
    rule.reject(std::strerror(errno));
  }
}

void FilePolicy::addWrite(const Rule& rule, const std::string& path) {
  const auto status = statusOf(path);
  if (!status && errno != ENOENT) {
    rule.reject(std::strerror(errno));
  }
  const std::string real = tracePath(path);
  if (isGuarded(real)) {
    rule.reject("Chaperone relies on this file, so no rule can make it writable");
  }
  if (status && S_ISDIR(status->st_mode)) {
    grant(real, kAllRights);
  } else if (status && !S_ISREG(status->st_mode)) {
    grant(real, kMayRead | kMayWrite);
  } else if (isDirectory(parentOf(real))) {
    grantName(real);
  } else if (!mayChangeEntry(parentOf(real))) {
    rule.reject("its directory does not exist; create that, or grant it instead");
  }
}

void FilePolicy::addReadOnly(const Rule& rule, const std::string& startDirectory) {
  // A link may have come with the tree, and must not choose what this rule opens.
  if (const auto path = keep(rule, rule.value, startDirectory)) {
    if (statusOf(*path) && (rightsOn(*path) & kMayRead) == 0) {
      grantNamed(*path, kReadRights);
    }
  }
}

std::optional<std::string> FilePolicy::keep(const Rule& rule, const std::string& glob,
                                            const std::string& startDirectory) {
  readOnly_.add(rule, glob, startDirectory);
  const auto [way, rest] = splitGlob(glob);
  std::vector<std::string> links;
  const std::string real = tracePath(joinPath(startDirectory, way), &links);
  std::erase_if(links, [](const std::string& entry) { return !linkText(entry); });
  for (const std::string& link : links) {
    if (!isExcepted(rule, link)) {
      linksToReadOnly_.emplace(link, rule);
    }
  }
  return rest.empty() && links.empty() ? std::optional(real) : std::nullopt;
}

const Rule* FilePolicy::findReadOnly(const std::string& path) const {
  const auto link = linksToReadOnly_.find(path);
  if (link != linksToReadOnly_.end()) {
    return &link->second;
  }
  const Rule* rule = readOnly_.find(path);
  return rule != nullptr || !keepsAlso_ ? rule : keepsAlso_(path);
}

void FilePolicy::addCreate(const Rule& rule, const std::string& startDirectory) {
  const std::size_t nameStart = rule.value.rfind('/') + 1;
  const auto [way, rest] = splitGlob(rule.value.substr(0, nameStart));
  if (!rest.empty()) {
    rule.reject("only the last component can have wildcards");
  }
  const std::string directory = tracePath(joinPath(startDirectory, way));
  if (!statusOf(directory) && !mayMake(directory) && !mayChangeEntry(directory)) {
    rule.reject(std::strerror(errno));
  }
  patterns_.push_back({directory, makeGlob(rule, rule.value.substr(nameStart), "/")});
}

void FilePolicy::guard(const std::string& path) {
  // A log may be a device or a pipe, which keeps nothing.
  if (const auto status = statusOf(path);
      status && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode)) {
    return;
  }
  std::vector<std::string> passed;
  guarded_.push_back(tracePath(path, &passed));
  waysToGuarded_.insert(passed.begin(), passed.end());
}

// To `path`, which is `entry` or lies in it.
FileRights FilePolicy::rightsByMatch(std::string_view entry, std::string_view path) const {
  FileRights rights = 0;
  const std::size_t slash = entry.rfind('/');
  if (matches_.empty() || slash == std::string_view::npos || slash + 1 == entry.size()) {
    return rights;
  }
  const auto [first, last] = matches_.equal_range(entry.substr(0, std::max<std::size_t>(slash, 1)));
  for (const auto& [directory, each] : std::ranges::subrange(first, last)) {
    if ((each.takesDotFiles || entry[slash + 1] != '.') && each.name.matches(entry.substr(slash)) &&
        !isSecretName(path.substr(slash), each.rights == kAllRights)) {
      rights |= each.rights;
    }
  }
  return rights;
}

FileRights FilePolicy::rightsOn(std::string_view path) const {
  FileRights rights = 0;
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = path.find('/', end + 1);
    const std::string_view tree = path.substr(0, end);
    const auto found = grants_.find(tree);
    rights |= names_.contains(tree) ? kAllRights : (found != grants_.end() ? found->second : 0);
    rights |= rightsByMatch(tree, path);
  }
  const auto root = grants_.find("/");
  return rights | (root != grants_.end() ? root->second : 0);
}

FileRights FilePolicy::rightsOn(std::string_view path, const chaperone::FileFacts& facts) const {
  const auto found = nameless_.find({facts.device, facts.inode});
  return rightsOn(path) | (found != nameless_.end() ? found->second : 0);
}

bool FilePolicy::mayChangeEntry(const std::string& path) const {
  const FileRights around = rightsOn(parentOf(path)) | rightsByMatch(path, path);
  return names_.contains(path) || (around & rightsOn(path) & kMayArrange) != 0;
}

std::vector<std::string> FilePolicy::writableTrees() const {
  std::set<std::string> trees;
  for (const auto& [path, rights] : grants_) {
    trees.insert(rights == kAllRights ? path : "");
  }
  for (const std::string& name : names_) {
    trees.insert(!statusOf(name) || isDirectory(name) ? name : "");
  }
  for (const Pattern& pattern : patterns_) {
    trees.insert(pattern.directory);
  }
  for (const auto& [directory, each] : matches_) {
    trees.insert(each.rights == kAllRights ? directory : "");
  }
  trees.erase("");
  return {trees.begin(), trees.end()};
}

bool FilePolicy::isGranted(const std::string& path) const {
  const auto found = grants_.find(path);
  return found != grants_.end() && (found->second & kMayWrite) != 0;
}

bool FilePolicy::isGuarded(std::string_view path) const {
  return std::ranges::any_of(guarded_, [&](const std::string& own) { return isWithin(path, own); });
}

bool FilePolicy::leadsToGuarded(const std::string& path) const {
  return waysToGuarded_.contains(path);
}

bool FilePolicy::mayClaim(const std::string& path) const {
  return std::ranges::any_of(patterns_, [&](const Pattern& pattern) {
    return pattern.directory == parentOf(path) && pattern.name.matches("/" + nameOf(path));
  });
}

void FilePolicy::claim(const std::string& path) {
  if (mayClaim(path)) {
    grantName(path);
    claimed_.insert(path);
  }
}

void FilePolicy::forgetIfGone(const std::string& path) {
  if (claimed_.contains(path) && !entryStatusOf(path) && errno == ENOENT) {
    claimed_.erase(path);
    names_.erase(path);
  }
}

// With the rights that they lack for those names. A missing one counts as its parent.
std::map<std::string, FileRights> FilePolicy::directoriesOfNames() const {
  std::map<std::string, FileRights> directories;
  const auto add = [&](std::string directory, FileRights rights) {
    while (mayMake(directory)) {
      directory = parentOf(directory);
    }
    if (const FileRights lacking = rights & ~rightsOn(directory)) {
      directories[directory] |= lacking;
    }
  };
  for (const std::string& name : names_) {
    add(parentOf(name), kAllRights);
  }
  for (const Pattern& pattern : patterns_) {
    add(pattern.directory, kAllRights);
  }
  for (const auto& [directory, each] : matches_) {
    add(directory, each.rights);
  }
  return directories;
}

chaperone::Fence FilePolicy::fence() const {
  chaperone::Fence fence{fenceRules_};
  for (const auto& [directory, rights] : directoriesOfNames()) {
    fence.rules.push_back({directory, rights});
  }
  return fence;
}

bool FilePolicy::isFenceExactForReading() const {
  return denied_.empty() && std::ranges::none_of(directoriesOfNames(), [](const auto& each) {
           return (each.second & kReadRights) != 0;
         });
}

bool FilePolicy::isFenceExactForWriting() const {
  const auto isExposed = [&](const std::string& path) { return mayChangeEntry(path); };
  const auto isWritable = [&](const auto& grant) {
    return (grant.second & kMayWrite) != 0 && isGuarded(grant.first);
  };
  return denied_.empty() && readOnly_.empty() && directoriesOfNames().empty() &&
         std::ranges::none_of(waysToGuarded_, isExposed) &&
         std::ranges::none_of(grants_, isWritable);
}

}  // namespace confine
