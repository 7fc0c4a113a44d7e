// See gitrepository-layout(5).

#include "git_guard.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <map>
#include <memory>
#include <set>

#include "git_config.h"
#include "paths.h"

namespace confine {
namespace {

constexpr std::size_t kMostRepositories = 1000;
constexpr int kDeepestModule = 16;

constexpr std::array kObeyedFiles{"config", "config.worktree", "commondir", "gitdir"};

// Each holds the directories of further repositories.
constexpr std::array kNests{"modules", "worktrees"};

// Those that name a file to obey, or hold a command.
constexpr const char* kKeys =
    R"(core\.(hookspath|worktree|fsmonitor|pager|askpass|gitproxy)|include(if\..*)?\.path|)"
    R"((alias|pager|filter)\..*|)"
    R"(.*(command|cmd|driver|textconv|external|helper|program|editor|pack|difffilter))";

// The path in a file such as `commondir`, which starts where the file lies.
std::optional<std::string> pathIn(const std::string& file, std::string_view start = "") {
  const auto status = statusOf(file);
  std::string text = status && S_ISREG(status->st_mode) ? readStart(file, PATH_MAX) : "";
  text.erase(text.find_last_not_of("\r\n") + 1);
  return !text.empty() && text.starts_with(start)
             ? realPath(joinPath(parentOf(file), text.substr(start.size())))
             : std::nullopt;
}

std::string expanded(const std::string& path, const std::string& base) {
  return path.starts_with("~/") ? homeDirectory() + path.substr(1) : joinPath(base, path);
}

// Such as a remote that lies in the project.
bool isOfBareRepository(std::string path) {
  for (; path.starts_with('/') && path != "/"; path = parentOf(path)) {
    const std::string name = nameOf(path);
    if ((name == "hooks" || std::ranges::count(kObeyedFiles, name) > 0) &&
        entryStatusOf(joinPath(parentOf(path), "HEAD")) &&
        isDirectory(joinPath(parentOf(path), "objects"))) {
      return true;
    }
  }
  return false;
}

class GitGuard {
 public:
  GitGuard(FilePolicy& files, const Rule& rule) : files_(&files), rule_(&rule) {}

  std::vector<std::string> protect(const std::vector<std::string>& trees) {
    for (const std::string& tree : trees) {
      findAbove(tree);
    }
    const std::vector<GitSetting> users = settingsIn("");
    for (const auto& [directory, workTree] : repositories_) {
      protectRepository(directory, workTree, users);
    }
    // git takes any directory with a HEAD for a repository, also below one that has been damaged.
    for (const std::string& tree : trees) {
      for (const char* name : {"/**/.git", "/**/HEAD"}) {
        files_->keep(exceptInRepositories(""), escapeGlob(tree) + name, tree);
      }
    }
    std::vector<std::string> directories;
    directories.reserve(repositories_.size());
    for (const auto& [directory, workTree] : repositories_) {
      directories.push_back(directory);
    }
    return directories;
  }

 private:
  void findAbove(const std::string& tree) {
    for (std::string top = tree; top != "/"; top = parentOf(top)) {
      const std::string entry = joinPath(top, ".git");
      if (const auto found = isDirectory(entry) ? realPath(entry) : pathIn(entry, "gitdir: ")) {
        add(*found, top);
      } else if (statusOf(joinPath(top, "HEAD")) && isDirectory(joinPath(top, "objects"))) {
        add(top, top);
      }
    }
  }

  void add(const std::string& directory, const std::string& workTree) {
    if (!repositories_.try_emplace(directory, workTree).second) {
      return;
    }
    if (repositories_.size() > kMostRepositories) {
      rule_->reject("the limit is " + std::to_string(kMostRepositories) + " repositories");
    }
    if (const auto common = pathIn(joinPath(directory, "commondir"))) {
      add(*common, parentOf(*common));
    }
    for (const char* nest : kNests) {
      addNested(joinPath(directory, nest), 0);
    }
  }

  void addNested(const std::string& place, int depth) {
    const auto status = entryStatusOf(place);
    if (!status || !S_ISDIR(status->st_mode) || depth > kDeepestModule) {
      return;
    }
    if (depth > 0 && statusOf(joinPath(place, "HEAD"))) {
      const auto entry = pathIn(joinPath(place, "gitdir"));
      return add(place, entry ? parentOf(*entry) : place);
    }
    for (const std::string& name : entriesOf(place)) {
      addNested(joinPath(place, name), depth + 1);
    }
  }

  // Of the file and all that it could include, on whatever condition.
  std::vector<GitSetting> settingsIn(const std::string& file, std::set<std::string> above = {}) {
    if (!file.empty()) {
      keep(file);
    }
    if ((!file.empty() && !statusOf(file)) || !above.insert(tracePath(file)).second) {
      return {};
    }
    const auto own = readGitConfig(file, kKeys, false);
    if (!own && !file.empty()) {
      rule_->reject("cannot tell what git would run; it must be in /usr/bin, and able to read " +
                    file);
    }
    std::vector<GitSetting> all;
    for (const GitSetting& each : own.value_or(std::vector<GitSetting>{})) {
      const std::string included = expanded(each.value, parentOf(each.file));
      if (each.key == "include.path") {
        keep(included);
      } else if (each.key.starts_with("includeif.")) {
        std::ranges::move(settingsIn(included, above), std::back_inserter(all));
      } else {
        all.push_back(each);
      }
    }
    return all;
  }

  void protectRepository(const std::string& directory, std::string workTree,
                         std::vector<GitSetting> settings) {
    for (const char* name : kObeyedFiles) {
      keep(joinPath(directory, name));
    }
    for (const char* nest : kNests) {
      files_->keep(exceptInRepositories(directory), escapeGlob(joinPath(directory, nest)), "/");
    }
    keepOutNewRepositories(directory);
    keepHooks(joinPath(directory, "hooks"));
    const std::string common = pathIn(joinPath(directory, "commondir")).value_or(directory);
    for (const std::string& file : {common + "/config", directory + "/config.worktree"}) {
      std::ranges::move(settingsIn(file), std::back_inserter(settings));
    }
    for (const GitSetting& each : settings) {
      workTree = each.key == "core.worktree" ? joinPath(directory, each.value) : workTree;
    }
    for (const GitSetting& each : settings) {
      if (each.key == "core.hookspath") {
        keepHooks(expanded(each.value, workTree));
      } else if (each.key != "core.worktree") {
        keepFilesOf(each.value, workTree);
      }
    }
  }

  // The index can name any directory as a submodule. Those in which git makes a HEAD must lack
  // what else a repository has.
  void keepOutNewRepositories(const std::string& directory) {
    const std::string top = escapeGlob(directory);
    Rule elsewhere = exceptInRepositories(directory);
    const auto heads = std::make_shared<Exceptions>(Exceptions{.outer = elsewhere.exceptions});
    heads->globs.push_back(makeGlob(*rule_, top + "/HEAD", "/"));
    for (const char* place : {"/logs", "/refs/remotes/*", "/logs/refs/remotes/*"}) {
      heads->globs.push_back(makeGlob(*rule_, top + place + "/HEAD", "/"));
      for (const char* name : {"/objects", "/commondir", "/HEAD/*"}) {
        files_->keep(*rule_, top + place + name, "/");
      }
    }
    elsewhere.exceptions = heads;
    files_->keep(elsewhere, top + "/**/HEAD", "/");
    for (const char* name : {"/**/.git", "/HEAD/*"}) {
      files_->keep(*rule_, top + name, "/");
    }
  }

  // A hook is often a link to a script in the project.
  void keepHooks(const std::string& directory) {
    keep(directory);
    for (const std::string& name : entriesOf(directory)) {
      if (linkText(joinPath(directory, name))) {
        keep(joinPath(directory, name));
      }
    }
  }

  void keepFilesOf(std::string command, const std::string& workTree) {
    std::ranges::replace_if(
        command,
        [](unsigned char c) {
          return std::isspace(c) != 0 ||
                 std::string_view("!\"';|&()<>=").find(static_cast<char>(c)) !=
                     std::string_view::npos;
        },
        ' ');
    for (const std::string& word : splitAt(command, ' ')) {
      const bool looksLikeFile = word.starts_with("./") ||
                                 (word.find('/') != std::string::npos && word.size() <= NAME_MAX &&
                                  nameOf(word).find('.') != std::string::npos);
      // The second is for "$(git rev-parse --show-toplevel)"/script.
      for (const std::string& path : {expanded(word, workTree), (workTree + "/").append(word)}) {
        if (const auto status = statusOf(path); status ? S_ISREG(status->st_mode) : looksLikeFile) {
          keep(path);
        }
      }
    }
  }

  void keep(const std::string& path) {
    // core.hooksPath=/dev/null is the usual way to have no hooks.
    const auto status = statusOf(path);
    if ((!status || !S_ISCHR(status->st_mode)) && kept_.insert(path).second) {
      files_->keep(*rule_, escapeGlob(path), "/");
    }
  }

  // Our rule, but not for what is in the repositories that lie below `top`.
  [[nodiscard]] Rule exceptInRepositories(const std::string& top) const {
    const auto exceptions = std::make_shared<Exceptions>(Exceptions{.outer = rule_->exceptions});
    for (const auto& [directory, workTree] : repositories_) {
      if (directory.starts_with(top + "/")) {
        exceptions->globs.push_back(makeGlob(*rule_, escapeGlob(directory) + "/*", "/"));
      }
    }
    Rule rule = *rule_;
    rule.exceptions = exceptions;
    return rule;
  }

  FilePolicy* files_;
  const Rule* rule_;
  std::map<std::string, std::string> repositories_;  // each one's directory, and its work tree
  std::set<std::string> kept_;
};

}  // namespace

std::vector<std::string> protectGit(FilePolicy& files, const Rule& rule,
                                    const std::vector<std::string>& trees) {
  if (rule.value != "git") {
    rule.reject("only git can be protected");
  }
  // A project of dot files may hold the user's own settings.
  for (const std::string& file : {joinPath(homeDirectory(), ".gitconfig"),
                                  userDirectory("XDG_CONFIG_HOME", ".config") + "/git/config"}) {
    files.keep(rule, escapeGlob(file), "/");
  }
  files.keepAlso([rule, trees](const std::string& path) {
    const bool isInTrees =
        std::ranges::any_of(trees, [&](const std::string& tree) { return isWithin(path, tree); });
    return isInTrees && isOfBareRepository(path) && !isExcepted(rule, path) ? &rule : nullptr;
  });
  return GitGuard(files, rule).protect(trees);
}

}  // namespace confine
