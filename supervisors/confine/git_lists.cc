#include "git_lists.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>
#include <cstdlib>
#include <map>
#include <utility>

#include "git_conditions.h"
#include "paths.h"

namespace confine {
namespace {

constexpr std::size_t kMaxConfigSize = std::size_t{1} << 20;

constexpr int kPatienceMilliseconds = 2000;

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

// It runs outside the sandbox, so never from a directory that PATH may name, and in no repository,
// whose settings could have it open any file. Nothing if it takes too long.
std::optional<std::string> askGit(const std::string& file) {
  constexpr std::array kPlaces{"/usr/local/bin/git", "/usr/bin/git", "/bin/git"};
  const auto* git =
      std::ranges::find_if(kPlaces, [](const char* each) { return ::access(each, X_OK) == 0; });
  std::array<int, 2> ends{};
  if (git == kPlaces.end() || ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return "";
  }
  std::vector<const char*> words{*git,         "-C",           "/",
                                 "config",     "--show-scope", "--show-origin",
                                 "--includes", "--null",       "--type=path"};
  if (!file.empty()) {
    words.insert(words.end(), {"--file", file.c_str()});
  }
  words.insert(
      words.end(),
      {"--get-regexp", R"(^(core\.(excludes|attributes)file|includeif\..*\.path)$)", nullptr});
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error =
      ::posix_spawn(&child, *git, &actions, nullptr, const_cast<char**>(words.data()), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  pollfd end{ends[0], 0, 0};
  std::optional<std::string> answer;
  if (::poll(&end, 1, kPatienceMilliseconds) > 0) {
    answer = readUpTo(ends[0], kMaxConfigSize);
  }
  ::close(ends[0]);
  if (error == 0) {
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  }
  return answer;
}

using Settings = std::map<std::string, std::string>;

// Of `file`, or with none of the user's two; --global would read only one of those.
void readSettings(const std::string& file, const std::vector<std::string>& workPlaces, int depth,
                  Settings& settings) {
  constexpr int kMaxDepth = 10;  // as git's
  const std::vector<std::string> fields = splitAt(askGit(file).value_or(""), '\0');
  for (std::size_t i = 2; i < fields.size(); i += 3) {
    const std::size_t end = fields[i].find('\n');
    if (end == std::string::npos || (file.empty() && fields[i - 2] != "global")) {
      continue;
    }
    const std::string key = fields[i].substr(0, end);
    const std::string value = fields[i].substr(end + 1);
    const std::string config = fields[i - 1].substr(fields[i - 1].find(':') + 1);
    if (key.starts_with("core.")) {
      settings[key] = value;
    } else if (depth < kMaxDepth && isConditionMet(key, config, workPlaces)) {
      readSettings(joinPath(parentOf(config), value), workPlaces, depth + 1, settings);
    }
  }
}

Settings configuredLists(const std::string& directory, const std::vector<std::string>& workPlaces) {
  const char* chosen = std::getenv("GIT_CONFIG_GLOBAL");
  const bool mayHaveAny = chosen != nullptr
                              ? mayNameList(chosen)
                              : mayNameList(joinPath(directory, "config")) ||
                                    mayNameList(joinPath(homeDirectory(), ".gitconfig"));
  Settings settings;
  if (mayHaveAny) {
    readSettings("", workPlaces, 0, settings);
  }
  return settings;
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

// As git-config(1) spells it.
std::string settingFor(std::string_view key, std::string_view value) {
  std::string text = "[core]\n" + std::string(key.substr(key.find('.') + 1)) + " = \"";
  for (const char c : value) {
    text += c == '\n' ? "\\n" : std::string(c == '"' || c == '\\' ? "\\" : "") + c;
  }
  return text + "\"\n";
}

}  // namespace

GitLists shareGitLists(FilePolicy& files, const std::string& home,
                       const std::vector<std::string>& workPlaces) {
  const std::string directory = joinPath(userDirectory("XDG_CONFIG_HOME", ".config"), "git");
  const Settings configured = configuredLists(directory, workPlaces);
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
      lists.settings += settingFor(list.key, file);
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
