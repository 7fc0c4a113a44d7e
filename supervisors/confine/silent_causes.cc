#include "silent_causes.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "paths.h"
#include "wide_places.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr std::size_t kMostSearchedFiles = 2000;
constexpr std::size_t kMostSearchedBytes = std::size_t{4} << 20;
constexpr std::size_t kMostMissed = 20;

// A shell sets these for itself.
constexpr std::array kBookkeeping{"_", "SHLVL", "OLDPWD", "HOSTNAME", "MAIL", "LS_COLORS"};

// Programs look for these as a matter of course.
constexpr std::array kNeedless{
    ".cache",     ".bashrc",    ".bash_history",      ".inputrc",
    ".terminfo",  ".local/lib", ".config/git/ignore", ".config/git/attributes",
    ".Xauthority"};

bool isNameByte(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

bool isOfSystem(const std::string& path) {
  return std::ranges::any_of(
             std::array{"/usr", "/etc", "/proc", "/sys", "/dev", "/var", "/lib", "/bin", "/sbin"},
             [&](const char* tree) { return isWithin(path, tree); }) ||
         path.find("/site-packages/") != std::string::npos ||
         path.find("/node_modules/") != std::string::npos ||
         path.find("/lib/python") != std::string::npos;
}

Rule remedyFor(const std::string& variable) {
  if (variable == "DISPLAY" || variable == "WAYLAND_DISPLAY") {
    return {Word::Include, variable == "DISPLAY" ? "x11" : "wayland"};
  }
  return {Word::Env, variable};
}

}  // namespace

SilentCauses::SilentCauses(const std::vector<std::string>& inherited, const Launch& launch,
                           const Sandbox& sandbox) {
  for (const std::string& entry : inherited) {
    removed_.insert(entry.substr(0, entry.find('=')));
  }
  for (const std::string& entry : launch.environment) {
    removed_.erase(entry.substr(0, entry.find('=')));
    privateHome_ =
        entry == "HOME=" + sandbox.directory.path() ? sandbox.directory.path() : privateHome_;
  }
  std::erase_if(removed_, [](const std::string& name) {
    return std::ranges::count(kBookkeeping, name) > 0 || name.starts_with("CHAPERONE_");
  });
  for (const std::string& word : launch.command) {
    search(word, true, mentioned_);
  }
}

void SilentCauses::addCalls(Subscription& calls) { calls.add(callsWith(Effect::NamesProbe)); }

// As in $NAME, ${NAME}, "NAME", env.NAME, or a string in a program.
void SilentCauses::search(std::string_view text, bool isWord, std::set<std::string>& found) const {
  constexpr std::string_view kLeads{"${(\"'.\0", 7};
  for (const std::string& name : removed_) {
    for (std::size_t at = found.contains(name) ? std::string_view::npos : text.find(name);
         at != std::string_view::npos; at = text.find(name, at + 1)) {
      const char before = at > 0 ? text[at - 1] : '\0';
      const char after = at + name.size() < text.size() ? text[at + name.size()] : '\0';
      if ((kLeads.find(before) != std::string_view::npos || (isWord && before == ' ')) &&
          !isNameByte(static_cast<unsigned char>(after)) && after != '=') {
        found.insert(name);
      }
    }
  }
}

void SilentCauses::searchFile(const std::string& path, bool isProgram) {
  // The display's libraries read its name for a program.
  const std::string name = nameOf(path);
  if (name.starts_with("libxcb.so") || name.starts_with("libwayland-client.so")) {
    search(name.starts_with("libxcb") ? "DISPLAY" : "WAYLAND_DISPLAY", true, knownToSystem_);
  } else if ((isProgram || !isOfSystem(path)) && searched_.size() < kMostSearchedFiles &&
             searched_.insert(path).second) {
    search(readStart(path, kMostSearchedBytes), false,
           isOfSystem(path) ? knownToSystem_ : mentioned_);
  }
}

void SilentCauses::noteProgram(const std::string& path) { searchFile(path, true); }

void SilentCauses::noteInHome(const std::string& name) {
  const std::string real = joinPath(homeDirectory(), name);
  if (missed_.size() < kMostMissed && !entryStatusOf(joinPath(privateHome_, name)) &&
      statusOf(real) && !(isDirectory(real) && isTooWide(tracePath(real))) &&
      std::ranges::none_of(kNeedless, [&](const char* each) { return isWithin(name, each); })) {
    missed_.insert(name);
  }
}

void SilentCauses::noteCall(const CallContext& context) try {
  const CallInfo& info = context.call.info();
  const std::optional<std::size_t> index = findPath(info);
  if (!index || !context.verdict.denials.empty()) {
    return;
  }
  const auto path = context.call.arg<Path>(*index);
  if (isWithin(path.absolute(), privateHome_)) {
    if (path.absolute() != privateHome_ && !info.has(Effect::NamesMkdir)) {
      noteInHome(path.absolute().substr(privateHome_.size() + 1));
    }
  } else if (info.has(Effect::NamesOpen) && S_ISREG(path.facts().mode)) {
    searchFile(path.resolved(), false);
  }
} catch (const ArgumentError&) {
  return;  // no verdict depends on this
}

std::vector<Rule> SilentCauses::remedies(bool guesses) const {
  std::set<std::string> variables = mentioned_;
  if (guesses) {
    variables.insert(knownToSystem_.begin(), knownToSystem_.end());
  }
  if (variables.contains("WAYLAND_DISPLAY")) {
    variables.erase("DISPLAY");
  }
  std::vector<Rule> rules;
  rules.reserve(variables.size());
  for (const std::string& name : variables) {
    rules.push_back(remedyFor(name));
  }
  for (const std::string& name : missed_) {
    if (name == ".gitconfig" || name == ".config/git/config") {
      rules.push_back({Word::Include, "git"});
    } else {
      rules.push_back({Word::Env, "HOME"});
      rules.push_back({Word::Read, tracePath(joinPath(homeDirectory(), name))});
    }
  }
  return rules;
}

}  // namespace confine
