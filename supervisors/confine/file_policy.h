#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chaperone/file_facts.h"
#include "chaperone/glob.h"
#include "chaperone/launch.h"
#include "glob_rules.h"
#include "rules.h"

namespace confine {

using chaperone::FileRights;
using chaperone::kMayArrange;
using chaperone::kMayList;
using chaperone::kMayRead;
using chaperone::kMayWrite;

inline constexpr FileRights kReadRights = kMayList | kMayRead;
inline constexpr FileRights kAllRights = kReadRights | kMayWrite | kMayArrange;

// Which files the command may use, by their resolved names. Here kMayArrange covers attributes too.
class FilePolicy {
 public:
  // For what exists now. The entry of a granted directory belongs to its parent, and so stays.
  void grant(const std::string& path, FileRights rights);

  // The same, for an inherited descriptor, whose path may mean another file by now, or none.
  void grantDescriptor(int fd, const std::string& path, const struct stat& status,
                       FileRights rights);

  // For reading, if it exists and is not readable yet.
  void grantIfNew(const std::string& path);

  // For what a rule names.
  void grantNamed(const std::string& path, FileRights rights);
  [[nodiscard]] bool hasNamedFiles() const { return hasNamedFiles_; }

  // For reading a directory, or those names in one that fit a glob, but no secrets among them.
  void grantBarSecrets(const std::string& directory);
  void grantMatches(const std::string& directory, const Rule& rule, const std::string& glob,
                    FileRights rights);

  // If the directory is missing, the command may make it and those above it, and no more.
  void allowMaking(std::string directory);
  [[nodiscard]] bool mayMake(const std::string& directory) const {
    return toMake_.contains(directory);
  }

  // All rights to whatever gets this name, now or later.
  void grantName(const std::string& path) { names_.insert(path); }

  // Takes read, list, write, create, read-only and deny. Throws Error.
  void add(const Rule& rule, const std::string& startDirectory);

  // As `read-only GLOB`, in the name of `rule`, but it opens nothing. Returns the path that the
  // glob spells, if it has no wildcard and passes no link.
  std::optional<std::string> keep(const Rule& rule, const std::string& glob,
                                  const std::string& startDirectory);

  // For files that no glob can tell. It takes a read-only rule beside it.
  using Keeper = std::function<const Rule*(const std::string& path)>;
  void keepAlso(Keeper keeper) { keepsAlso_ = std::move(keeper); }

  // No rule makes it writable, or lets its name come to mean another file.
  void guard(const std::string& path);

  [[nodiscard]] FileRights rightsOn(std::string_view path) const;
  [[nodiscard]] FileRights rightsOn(std::string_view path, const chaperone::FileFacts& facts) const;
  [[nodiscard]] bool mayChangeEntry(const std::string& path) const;  // create, remove or rename it
  [[nodiscard]] bool isGranted(const std::string& path) const;       // this very path, for writing
  [[nodiscard]] bool isGuarded(std::string_view path) const;
  [[nodiscard]] bool leadsToGuarded(const std::string& path) const;

  // If a `create` rule fits the missing file, its name is granted from now on.
  void claim(const std::string& path);
  [[nodiscard]] bool mayClaim(const std::string& path) const;
  [[nodiscard]] bool takesClaims() const { return !patterns_.empty(); }
  void forgetIfGone(const std::string& path);

  // The directories in which the command may make others, and those that it may make.
  [[nodiscard]] std::vector<std::string> writableTrees() const;

  [[nodiscard]] const GlobRules& denied() const { return denied_; }
  [[nodiscard]] const GlobRules& readOnly() const { return readOnly_; }

  // Also for a symbolic link on the way to such a file.
  [[nodiscard]] const Rule* findReadOnly(const std::string& path) const;

  // Rights to a name, unlike those to a file, can reach the kernel only as rights to its directory.
  [[nodiscard]] chaperone::Fence fence() const;
  [[nodiscard]] bool isFenceExactForReading() const;
  [[nodiscard]] bool isFenceExactForWriting() const;

 private:
  struct Pattern {
    std::string directory;
    chaperone::Glob name;
  };

  struct Matches {
    chaperone::Glob name;
    FileRights rights;
    bool takesDotFiles;
  };

  [[nodiscard]] FileRights rightsByMatch(std::string_view entry, std::string_view path) const;
  void addWrite(const Rule& rule, const std::string& path);
  void addReadOnly(const Rule& rule, const std::string& startDirectory);
  void addCreate(const Rule& rule, const std::string& startDirectory);
  [[nodiscard]] std::map<std::string, FileRights> directoriesOfNames() const;

  std::map<std::string, FileRights, std::less<>> grants_;
  std::set<std::string, std::less<>> names_;  // with all rights, whatever is there or is not
  std::map<std::pair<std::uint64_t, std::uint64_t>, FileRights> nameless_;  // by device and inode
  std::vector<chaperone::Fence::Rule> fenceRules_;
  std::vector<Pattern> patterns_;
  std::multimap<std::string, Matches, std::less<>> matches_;  // by directory
  std::set<std::string> toMake_;
  std::set<std::string> claimed_;  // among `names_`
  Keeper keepsAlso_;
  bool hasNamedFiles_ = false;
  GlobRules denied_;
  GlobRules readOnly_;
  std::map<std::string, Rule> linksToReadOnly_;
  std::vector<std::string> guarded_;
  std::set<std::string> waysToGuarded_;
};

}  // namespace confine
