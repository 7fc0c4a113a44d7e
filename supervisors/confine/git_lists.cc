#include "git_lists.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <utility>

#include "git_config.h"
#include "paths.h"

namespace confine {
namespace {

constexpr std::size_t kMaxConfigSize = std::size_t{1} << 20;

struct List {
  const char* name;  // in git's directory of settings
  const char* key;   // that names another file instead
};
constexpr std::array kLists{List{"ignore", "core.excludesfile"},
                            List{"attributes", "core.attributesfile"}};

// Saves most users the time that it takes to run git.
bool mayNameList(const std::string& config) {
  std::string text = readStart(config, kMaxConfigSize);
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::ranges::any_of(
      std::array{"excludesfile", "attributesfile", "[include"},
      [&](const char* word) { return text.find(word) != std::string::npos; });
}

GitSettings configuredLists(const std::string& directory,
                            const std::vector<std::string>& workPlaces) {
  const char* chosen = std::getenv("GIT_CONFIG_GLOBAL");
  const bool mayHaveAny = chosen != nullptr
                              ? mayNameList(chosen)
                              : mayNameList(joinPath(directory, "config")) ||
                                    mayNameList(joinPath(homeDirectory(), ".gitconfig"));
  return mayHaveAny ? usersGitSettings(R"(core\.(excludes|attributes)file)", workPlaces)
                    : GitSettings{};
}

// Before an absolute target, this changes nothing, and tells our links from the user's.
constexpr const char* kOurMark = "/././.";

// A home that is kept between runs may hold any links, and none is followed.
void linkInto(const std::string& home, const char* name, const std::string& target,
              std::vector<std::string>& made) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  int directory = ::open(home.c_str(), kFlags);
  std::string path;
  for (const char* part : {".config", "git"}) {
    if (directory < 0) {
      return;
    }
    path += part;
    if (::mkdirat(directory, part, S_IRWXU) == 0) {
      made.insert(made.begin(), path);
    }
    path += '/';
    ::close(std::exchange(directory, ::openat(directory, part, kFlags)));
  }
  if (directory >= 0 && ::symlinkat(target.c_str(), directory, name) == 0) {
    made.insert(made.begin(), path + name);
  }
  ::close(directory);
}

// git stops at a list that it may not read, such as the one that an earlier run has linked.
void dropStaleLink(const std::string& link, const std::string& wanted) {
  const std::string text = linkText(link).value_or("");
  if (text.starts_with(kOurMark) && text != wanted && realPath(parentOf(link)) == parentOf(link)) {
    ::unlink(link.c_str());
  }
}

}  // namespace

GitLists shareGitLists(FilePolicy& files, const std::string& home,
                       const std::vector<std::string>& workPlaces) {
  const std::string directory = joinPath(userDirectory("XDG_CONFIG_HOME", ".config"), "git");
  const GitSettings configured = configuredLists(directory, workPlaces);
  GitLists lists;
  for (const List& list : kLists) {
    const auto found = configured.find(list.key);
    const std::string file =
        found != configured.end() ? found->second : joinPath(directory, list.name);
    const auto status = file.starts_with('/') ? statusOf(file) : std::nullopt;
    const bool exists =
        status && S_ISREG(status->st_mode) && files.denied().find(tracePath(file)) == nullptr;
    if (exists) {
      files.grantIfNew(file);
    }
    if (exists || (!file.empty() && !file.starts_with('/'))) {
      lists.settings += gitSettingText(list.key, file);
      lists.isAnyRelative |= !exists;
    }
    const std::string link = home + "/.config/git/" + list.name;
    if (home != homeDirectory() && files.denied().find(link) == nullptr) {
      dropStaleLink(link, exists ? kOurMark + file : "");
      if (exists) {
        linkInto(home, list.name, kOurMark + file, lists.made);
      }
    }
  }
  return lists;
}

}  // namespace confine
