#include "sandbox.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>

#include "argument_grants.h"
#include "chaperone/errors.h"
#include "environment.h"
#include "git_guard.h"
#include "git_lists.h"
#include "kept_homes.h"
#include "optional_grants.h"
#include "paths.h"
#include "program_grants.h"
#include "shares.h"
#include "stream_grants.h"
#include "system_grants.h"

namespace confine {
namespace {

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

// The system's settings hold what is shared, and name the lists where git would not find the links.
// All others win over those.
void giveGitSettings(const GitLists& lists, std::string settings, const std::string& home,
                     PrivateDirectory& directory, std::vector<std::string>& environment) {
  const auto has = [&](const std::string& start) {
    return std::ranges::any_of(environment,
                               [&](const std::string& entry) { return entry.starts_with(start); });
  };
  const bool findsLinks = std::ranges::count(environment, "HOME=" + home) > 0 &&
                          !has("XDG_CONFIG_HOME=") && !lists.isAnyRelative;
  settings += findsLinks ? "" : lists.settings;
  if (!settings.empty() && !has("GIT_CONFIG_SYSTEM=")) {
    setVariable(
        environment,
        "GIT_CONFIG_SYSTEM=" +
            directory.addOwnFile(".git-settings", "[include]\npath = /etc/gitconfig\n" + settings));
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
    : words(setup.launch().command, setup.startDirectory()), namesAddresses(showsAddresses) {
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
  launch.scratchDirectories.push_back(directory.path());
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
    } else if (rule.word == Word::MayRead || rule.word == Word::MayList ||
               rule.word == Word::MayWrite) {
      grantOptional(files, rule, words);
      mayChangeOldFiles |= rule.word == Word::MayWrite;
    } else if (rule.word == Word::Read || rule.word == Word::List || rule.word == Word::Deny) {
      files.add(rule, start);
    }
  }
  const std::string home =
      homeRule != nullptr ? makeHome(files, *homeRule, start) : directory.path();
  // A rule for a missing directory, which sorts first, makes those for the names in it valid.
  for (const auto& [path, rule] : writeRules) {
    files.add(*rule, start);
  }
  for (const Rule& rule : rules) {
    if (rule.word == Word::Create || rule.word == Word::ReadOnly) {
      files.add(rule, start);
    }
  }
  mayChangeOldFiles |= homeRule != nullptr || !writeRules.empty();
  if (mayChangeOldFiles) {
    directory.expectOldFiles();
  }
  std::vector<std::string> workPlaces = startingPlaces(launch.command, start);
  for (const auto& [path, rule] : writeRules) {
    workPlaces.push_back(path);
  }
  for (const Rule& rule : rules) {
    if (rule.word == Word::Protect) {
      std::vector<std::string> trees = files.writableTrees();
      std::erase(trees, directory.path());
      trackedSecrets.emplace(protectGit(files, rule, trees));
    }
  }
  Shares shares = applyShares(rules, *this, setup, workPlaces);
  std::ranges::copy(rules, std::back_inserter(shares.variables));
  launch.environment =
      chooseEnvironment(launch.environment, shares.variables, home, directory.temporary());
  GitLists lists = shareGitLists(files, home, workPlaces);
  if (homeRule == nullptr) {
    for (std::string& name : lists.made) {
      directory.noteOwnEntry(std::move(name));
    }
  }
  giveGitSettings(lists, shares.gitSettings, home, directory, launch.environment);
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

}  // namespace confine
