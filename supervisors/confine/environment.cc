#include "environment.h"

#include <unistd.h>

#include <array>
#include <map>
#include <string_view>

#include "paths.h"

namespace confine {
namespace {

// How to show things, and which program a name stands for.
constexpr std::array kHarmlessVariables{
    "PATH",      "PWD",           "USER",          "LOGNAME",        "SHELL",
    "TZ",        "LANG",          "LANGUAGE",      "LC_*",           "TERM",
    "COLORTERM", "COLUMNS",       "LINES",         "NO_COLOR",       "SOURCE_DATE_EPOCH",
    "PAPERSIZE", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "VIRTUAL_ENV"};

// By name, with the place at which each was last set.
class Variables {
 public:
  void set(const std::string& entry) {
    entries_[entry.substr(0, entry.find('='))] = {++count_, entry};
  }

  // A trailing `*` matches any rest.
  void take(const Variables& from, std::string_view name) {
    const bool isPattern = name.ends_with('*');
    name.remove_suffix(isPattern ? 1 : 0);
    for (auto each = from.entries_.lower_bound(name);
         each != from.entries_.end() &&
         (isPattern ? each->first.starts_with(name) : each->first == name);
         ++each) {
      set(each->second.second);
    }
  }

  [[nodiscard]] std::vector<std::string> inOrder() const {
    std::map<std::size_t, std::string> byPlace;
    for (const auto& [name, entry] : entries_) {
      byPlace.insert(entry);
    }
    std::vector<std::string> all;
    all.reserve(byPlace.size());
    for (auto& [place, entry] : byPlace) {
      all.push_back(std::move(entry));
    }
    return all;
  }

 private:
  std::map<std::string, std::pair<std::size_t, std::string>, std::less<>> entries_;
  std::size_t count_ = 0;
};

bool isPattern(const Rule& rule) {
  return rule.value.find('=') == std::string::npos && rule.value.ends_with('*');
}

}  // namespace

std::vector<std::string> chooseEnvironment(const std::vector<std::string>& inherited,
                                           const std::vector<Rule>& rules, const std::string& home,
                                           const std::string& temporary) {
  Variables users;
  for (const std::string& entry : inherited) {
    users.set(entry);
  }
  Variables chosen;
  for (const char* name : kHarmlessVariables) {
    chosen.take(users, name);
  }
  for (const Rule& rule : rules) {
    if (rule.word == Word::Env && isPattern(rule)) {
      chosen.take(users, rule.value);
    }
  }
  // Only its own name brings back the user's HOME or TMPDIR, which the command cannot write to.
  chosen.set("HOME=" + home);
  chosen.set("TMPDIR=" + temporary);
  // The usual place is not new, and so not private, if the user runs tmux too.
  if (entryStatusOf("/tmp/tmux-" + std::to_string(::getuid()))) {
    chosen.set("TMUX_TMPDIR=" + temporary);
  }
  for (const Rule& rule : rules) {
    if (rule.word != Word::Env || isPattern(rule)) {
      continue;
    }
    if (rule.value.starts_with('=')) {
      rule.reject("write NAME to keep a variable, or NAME=VALUE to set it");
    }
    rule.value.find('=') == std::string::npos ? chosen.take(users, rule.value)
                                              : chosen.set(rule.value);
    // Otherwise git would look for its lists in the wrong part of that home, and say nothing.
    if (rule.value == "HOME") {
      chosen.take(users, "XDG_CONFIG_HOME");
    }
  }
  return chosen.inOrder();
}

void setVariable(std::vector<std::string>& environment, const std::string& entry) {
  const std::string start = entry.substr(0, entry.find('=')) + "=";
  std::erase_if(environment, [&](const std::string& old) { return old.starts_with(start); });
  environment.push_back(entry);
}

}  // namespace confine
