#include "shares.h"

#include <cstdlib>
#include <set>

#include "git_config.h"
#include "paths.h"
#include "program_grants.h"

namespace confine {
namespace {

void grantSocket(FilePolicy& files, const Rule& rule, const std::string& path) {
  const auto status = statusOf(path);
  if (!status || !S_ISSOCK(status->st_mode)) {
    rule.reject("there is no display at " + path);
  }
  files.grant(tracePath(path), kMayRead | kMayWrite);
}

std::vector<std::string> shareWayland(const Rule& rule, Sandbox& sandbox) {
  const char* name = std::getenv("WAYLAND_DISPLAY");
  const char* directory = std::getenv("XDG_RUNTIME_DIR");
  const std::string socket =
      joinPath(directory != nullptr ? directory : "/", name != nullptr ? name : "wayland-0");
  if (directory == nullptr && (name == nullptr || *name != '/')) {
    rule.reject("XDG_RUNTIME_DIR is not set, so there is no Wayland display");
  }
  grantSocket(sandbox.files, rule, socket);
  return {"WAYLAND_DISPLAY=" + socket, "XDG_RUNTIME_DIR=" + sandbox.directory.temporary()};
}

std::vector<std::string> shareX11(const Rule& rule, Sandbox& sandbox, chaperone::Setup& setup) {
  const X11Display& display = sandbox.display.emplace(rule);
  if (const std::optional<std::string> socket = display.address().unixPath()) {
    grantSocket(sandbox.files, rule, *socket);
  } else {
    sandbox.net.add({Word::Net, display.address().text()});
  }
  if (!display.weakness().empty()) {
    setup.warn(display.weakness() +
               ", so the command can watch all your windows and type into them, and so get out");
  }
  return {"DISPLAY",
          "XAUTHORITY=" + sandbox.directory.addOwnFile(".Xauthority", display.authority())};
}

}  // namespace

Shares applyShares(const std::vector<Rule>& rules, Sandbox& sandbox, chaperone::Setup& setup,
                   const std::vector<std::string>& workPlaces) {
  Shares shares;
  std::set<std::string> done;
  for (const Rule& rule : rules) {
    if (rule.word != Word::Share || !done.insert(rule.value).second) {
      continue;
    }
    std::vector<std::string> variables;
    if (rule.value == "wayland") {
      variables = shareWayland(rule, sandbox);
    } else if (rule.value == "x11") {
      variables = shareX11(rule, sandbox, setup);
    } else if (rule.value == "path") {
      grantSearchPath(sandbox.files, setup.startDirectory());
    } else if (rule.value == "git-identity") {
      for (const auto& [key, value] : usersGitSettings(
               R"((user|author|committer)\.(name|email)|core\.(autocrlf|eol))", workPlaces)) {
        shares.gitSettings += gitSettingText(key, value);
      }
    } else {
      rule.reject("what can be shared is: git-identity, path, wayland, x11");
    }
    for (std::string& variable : variables) {
      shares.variables.push_back({Word::Env, std::move(variable)});
    }
  }
  return shares;
}

}  // namespace confine
