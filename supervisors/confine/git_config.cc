#include "git_config.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "git_conditions.h"
#include "paths.h"

namespace confine {
namespace {

constexpr std::size_t kMaxAnswerSize = std::size_t{16} << 20;
constexpr int kPatienceMilliseconds = 2000;

std::optional<std::string> readToEnd(int fd) {
  std::string text;
  std::array<char, PIPE_BUF> block{};
  for (pollfd end{fd, POLLIN, 0};
       text.size() < kMaxAnswerSize && ::poll(&end, 1, kPatienceMilliseconds) > 0;) {
    const ssize_t count = ::read(fd, block.data(), block.size());
    if (count <= 0) {
      return text;
    }
    text.append(block.data(), static_cast<std::size_t>(count));
  }
  return std::nullopt;
}

// It runs outside the sandbox, so never from a directory that PATH may name, and in no repository,
// whose settings could have it run anything.
std::optional<std::string> askGit(std::vector<const char*> words) {
  constexpr std::array kPlaces{"/usr/local/bin/git", "/usr/bin/git", "/bin/git",
                               "/run/current-system/sw/bin/git"};
  const auto* git =
      std::ranges::find_if(kPlaces, [](const char* each) { return ::access(each, X_OK) == 0; });
  std::array<int, 2> ends{};
  if (git == kPlaces.end() || ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return std::nullopt;
  }
  words.insert(words.begin(), {*git, "-C", "/"});
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error =
      ::posix_spawn(&child, *git, &actions, nullptr, const_cast<char**>(words.data()), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  std::optional<std::string> answer = error == 0 ? readToEnd(ends[0]) : std::nullopt;
  ::close(ends[0]);
  if (error == 0) {
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  }
  return answer;
}

// Of `file`, or with none of the user's two; --global would read only one of those.
void readSettings(const std::string& file, const std::string& keys,
                  const std::vector<std::string>& workPlaces, int depth, GitSettings& settings) {
  constexpr int kMaxDepth = 10;  // as git's
  for (const GitSetting& each : readGitConfig(file, keys + R"(|includeif\..*\.path)", true)
                                    .value_or(std::vector<GitSetting>{})) {
    if (file.empty() && each.scope != "global") {
      continue;
    }
    if (!each.key.starts_with("includeif.")) {
      settings[each.key] = each.value;
    } else if (depth < kMaxDepth && isConditionMet(each.key, each.file, workPlaces)) {
      readSettings(joinPath(parentOf(each.file), each.value), keys, workPlaces, depth + 1,
                   settings);
    }
  }
}

}  // namespace

std::optional<std::vector<GitSetting>> readGitConfig(const std::string& file,
                                                     const std::string& keys, bool arePaths) {
  const std::string pattern = "^(" + keys + ")$";
  std::vector<const char*> words{"config",        "--show-scope",
                                 "--show-origin", "--includes",
                                 "--null",        arePaths ? "--type=path" : "--no-type"};
  if (!file.empty()) {
    words.insert(words.end(), {"--file", file.c_str()});
  }
  words.insert(words.end(), {"--get-regexp", pattern.c_str()});
  const std::optional<std::string> answer = askGit(words);
  if (!answer) {
    return std::nullopt;
  }
  std::vector<GitSetting> settings;
  const std::vector<std::string> fields = splitAt(*answer, '\0');
  for (std::size_t i = 2; i < fields.size(); i += 3) {
    if (const std::size_t end = fields[i].find('\n'); end != std::string::npos) {
      settings.push_back({fields[i - 2], fields[i - 1].substr(fields[i - 1].find(':') + 1),
                          fields[i].substr(0, end), fields[i].substr(end + 1)});
    }
  }
  return settings;
}

std::string gitObjectName(const std::string& file) {
  constexpr int kHex = 16;
  const std::string digits =
      askGit({"hash-object", "--no-filters", "--", file.c_str()}).value_or("");
  std::string bytes;
  for (std::size_t at = 0; at + 2 < digits.size(); at += 2) {
    bytes += static_cast<char>(std::strtol(digits.substr(at, 2).c_str(), nullptr, kHex));
  }
  return bytes;
}

GitSettings usersGitSettings(const std::string& keys, const std::vector<std::string>& workPlaces) {
  GitSettings settings;
  readSettings("", keys, workPlaces, 0, settings);
  return settings;
}

std::string gitSettingText(std::string_view key, std::string_view value) {
  const std::size_t dot = key.find('.');
  std::string text =
      "[" + std::string(key.substr(0, dot)) + "]\n" + std::string(key.substr(dot + 1)) + " = \"";
  for (const char c : value) {
    text += c == '\n' ? "\\n" : std::string(c == '"' || c == '\\' ? "\\" : "") + c;
  }
  return text + "\"\n";
}

}  // namespace confine
