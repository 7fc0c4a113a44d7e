#include "sandbox.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>

#include "argument_grants.h"
#include "chaperone/errors.h"
#include "git_lists.h"
#include "kept_homes.h"
#include "paths.h"
#include "program_grants.h"
#include "stream_grants.h"
#include "system_grants.h"

namespace confine {
namespace {

// How to show things, and which program a name stands for.
constexpr std::array kHarmlessVariables{
    "PATH",      "PWD",           "USER",          "LOGNAME",        "SHELL",
    "TZ",        "LANG",          "LANGUAGE",      "LC_*",           "TERM",
    "COLORTERM", "COLUMNS",       "LINES",         "NO_COLOR",       "SOURCE_DATE_EPOCH",
    "PAPERSIZE", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "VIRTUAL_ENV"};

bool fits(std::string_view entry, std::string_view name) {
  if (name.ends_with('*')) {
    return entry.starts_with(name.substr(0, name.size() - 1));
  }
  return entry.substr(0, entry.find('=')) == name;
}

std::vector<std::string> chooseEnvironment(const std::vector<std::string>& inherited,
                                           const std::vector<Rule>& rules, const std::string& home,
                                           const std::string& temporary) {
  std::vector<std::string> chosen;
  const auto keep = [&](std::string_view name) {
    for (const std::string& entry : inherited) {
      if (fits(entry, name)) {
        setVariable(chosen, entry);
      }
    }
  };
  for (const char* name : kHarmlessVariables) {
    keep(name);
  }
  // Only its own name brings back the user's HOME or TMPDIR, which the command cannot write to.
  for (const bool isPattern : {true, false}) {
    for (const Rule& rule : rules) {
      const std::size_t equals = rule.value.find('=');
      if (rule.word != Word::Env ||
          isPattern != (equals == std::string::npos && rule.value.ends_with('*'))) {
        continue;
      }
      if (equals == 0) {
        rule.reject("write NAME to keep a variable, or NAME=VALUE to set it");
      }
      equals == std::string::npos ? keep(rule.value) : setVariable(chosen, rule.value);
      // Otherwise git would look for its lists in the wrong part of that home, and say nothing.
      if (rule.value == "HOME") {
        keep("XDG_CONFIG_HOME");
      }
    }
    if (isPattern) {
      setVariable(chosen, "HOME=" + home);
      setVariable(chosen, "TMPDIR=" + temporary);
      // The usual place is not new, and so not private, if the user runs tmux too.
      if (entryStatusOf("/tmp/tmux-" + std::to_string(::getuid()))) {
        setVariable(chosen, "TMUX_TMPDIR=" + temporary);
      }
    }
  }
  return chosen;
}

void writeNewFile(const std::string& file, const std::string& text) {
  const int fd = ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
  const bool isWritten =
      fd >= 0 && std::cmp_equal(::write(fd, text.data(), text.size()), text.size());
  const std::string cause = std::strerror(errno);
  ::close(fd);
  if (!isWritten) {
    throw chaperone::Error("cannot write " + file + ": " + cause);
  }
}

// Where git would start, by each name that it tries.
std::vector<std::string> startingPlaces(const std::vector<std::string>& command,
                                        const std::string& start) {
  if (command.size() > 2 && command[1] == "-C") {
    return {realPath(joinPath(start, command[2])).value_or(start)};
  }
  const char* spelled = std::getenv("PWD");
  return {start,
          spelled != nullptr && *spelled == '/' && realPath(spelled) == start ? spelled : start};
}

// Where git would not find the links, the system's settings name the lists. All others win over
// those.
void nameGitLists(const GitLists& lists, const std::string& home, PrivateDirectory& directory,
                  std::vector<std::string>& environment) {
  const auto has = [&](const std::string& start) {
    return std::ranges::any_of(environment,
                               [&](const std::string& entry) { return entry.starts_with(start); });
  };
  const bool findsLinks = std::ranges::count(environment, "HOME=" + home) > 0 &&
                          !has("XDG_CONFIG_HOME=") && !lists.isAnyRelative;
  if (!lists.settings.empty() && !findsLinks && !has("GIT_CONFIG_SYSTEM=")) {
    const std::string file = joinPath(directory.path(), ".git-lists");
    writeNewFile(file, "[include]\npath = /etc/gitconfig\n" + lists.settings);
    directory.noteOwnEntry(nameOf(file));
    setVariable(environment, "GIT_CONFIG_SYSTEM=" + file);
  }
}

std::string makeHome(FilePolicy& files, const Rule& rule, const std::string& startDirectory) {
  const std::string path = tracePath(joinPath(startDirectory, rule.value));
  if (files.isGuarded(path)) {
    rule.reject("Chaperone relies on this directory, so no rule can make it writable");
  }
  std::string made = "/";
  for (const std::string& name : splitAt(path, '/')) {
    made = joinPath(made, name);
    if (!isDirectory(made) && ::mkdir(made.c_str(), S_IRWXU) != 0) {
      rule.reject(std::strerror(errno == EEXIST ? ENOTDIR : errno));
    }
  }
  files.grant(path, kAllRights);
  return path;
}

int descriptorOf(const Rule& rule) {
  const auto fd = parseNumber(rule.value, INT_MAX);
  if (!fd || !isInherited(*fd)) {
    rule.reject(fd ? "this descriptor is not open" : "give the number of a descriptor");
  }
  return *fd;
}

}  // namespace

Sandbox::Sandbox(chaperone::Setup& setup, const std::vector<Rule>& rules, bool showsAddresses)
    : namesAddresses(showsAddresses) {
  chaperone::Launch& launch = setup.launch();
  const std::string& start = setup.startDirectory();
  for (const std::string& path : launch.trustedFiles) {
    files.guard(joinPath(start, path));
  }
  for (const std::string& path : stateDirectories()) {
    files.guard(path);
  }
  grantSystem(files);
  grantProgram(files, launch, start);
  files.grant(directory.path(), kAllRights);
  std::set<int> descriptors{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  for (const int fd : grantArguments(files, launch.command, start)) {
    descriptors.insert(fd);
  }

  const Rule* homeRule = nullptr;
  std::multimap<std::string, const Rule*> writeRules;
  for (const Rule& rule : rules) {
    if (rule.word == Word::Net || rule.word == Word::Listen) {
      net.add(rule);
    } else if (rule.word == Word::KeepFd) {
      descriptors.insert(descriptorOf(rule));
    } else if (rule.word == Word::Home) {
      homeRule = &rule;
    } else if (rule.word == Word::Write) {
      writeRules.emplace(tracePath(joinPath(start, rule.value)), &rule);
    } else if (rule.word <= Word::Deny) {
      files.add(rule, start);
    }
  }
  const std::string home =
      homeRule != nullptr ? makeHome(files, *homeRule, start) : directory.path();
  // A rule for a missing directory, which sorts first, makes those for the names in it valid.
  for (const auto& [path, rule] : writeRules) {
    files.add(*rule, start);
  }
  mayChangeOldFiles = homeRule != nullptr || !writeRules.empty();
  if (mayChangeOldFiles) {
    directory.expectOldFiles();
  }
  launch.environment = chooseEnvironment(launch.environment, rules, home, directory.temporary());
  std::vector<std::string> workPlaces = startingPlaces(launch.command, start);
  for (const auto& [path, rule] : writeRules) {
    workPlaces.push_back(path);
  }
  GitLists lists = shareGitLists(files, home, workPlaces);
  if (homeRule == nullptr) {
    for (std::string& name : lists.made) {
      directory.noteOwnEntry(std::move(name));
    }
  }
  nameGitLists(lists, home, directory, launch.environment);
  launch.keptDescriptors.emplace(descriptors.begin(), descriptors.end());
  for (const int fd : descriptors) {
    if (isInherited(fd)) {
      grantStream(files, fd);
    }
  }
  if (!net.names().empty() || net.allowsAnyHost() || namesAddresses) {
    names.emplace(std::make_shared<NameBook>(net, namesAddresses));
  }
}

void setVariable(std::vector<std::string>& environment, const std::string& entry) {
  const std::string start = entry.substr(0, entry.find('=')) + "=";
  std::erase_if(environment, [&](const std::string& old) { return old.starts_with(start); });
  environment.push_back(entry);
}

}  // namespace confine
