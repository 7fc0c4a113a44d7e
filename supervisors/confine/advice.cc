#include "advice.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "paths.h"

namespace confine {
namespace {

// A hostile program must not fill the monitor's memory.
constexpr std::size_t kMaxWanted = 200'000;
constexpr std::size_t kMaxHopeless = 20;

// This many rules in one directory become one for the directory.
constexpr std::size_t kGroupSize = 3;

// Besides the root, its children, the home directory and those above it.
constexpr std::array kSharedPlaces{"/var/tmp",  "/var/lib", "/var/log", "/var/cache", "/var/spool",
                                   "/var/mail", "/dev/shm", "/dev/pts", "/run/user",  "/run/lock"};
constexpr std::array kSharedAtHome{".config",      ".cache", ".local", ".local/share",
                                   ".local/state", ".ssh",   ".gnupg", ".aws"};

bool isTooWide(const std::string& directory, const std::string& home) {
  const auto status = statusOf(directory);
  return parentOf(directory) == "/" || isWithin(home, directory) ||
         parentOf(directory) == "/home" || parentOf(directory) == "/run/user" ||
         (status && (status->st_mode & S_ISVTX) != 0) ||
         std::ranges::find(kSharedPlaces, directory) != kSharedPlaces.end() ||
         std::ranges::any_of(kSharedAtHome,
                             [&](const char* name) { return directory == joinPath(home, name); });
}

// Even `list` covers everything below its directory.
bool isTooWideRule(Word word, const std::string& value, const std::string& home) {
  return word <= Word::Write && isDirectory(value) && isTooWide(value, home);
}

// A new settings file is obeyed: ~/.*c would allow a ~/.bashrc, ~/.git* a ~/.gitconfig, and
// ~/.ssh/[!.]????? a ~/.ssh/config. So there, a glob must say "tmp" or start with a whole word.
bool isTooWideGlob(const std::string& directory, const std::string& glob, const std::string& home) {
  const std::string place = nameOf(directory);
  const bool isAmongSettings =
      glob.starts_with('.') || (place.starts_with('.') && place != ".cache");
  const bool startsWithWord = glob.find_first_of(".-", 2) < glob.find_first_of("*?[");
  return isAmongSettings && !startsWithWord && glob.find("tmp") == std::string::npos &&
         isTooWide(directory, home);
}

bool isDigit(unsigned char c) { return std::isdigit(c) != 0; }
bool isWordLetter(unsigned char c) { return std::islower(c) != 0 || c == '_'; }

// Programs create their real output exclusively too, so a name that stays needs better evidence.
bool looksRandom(std::string_view part) {
  const auto isUpper = [](unsigned char c) { return std::isupper(c) != 0; };
  return part.starts_with("tmp") ||
         (std::ranges::any_of(part.substr(1), isUpper) && std::ranges::any_of(part, isWordLetter));
}

// mkstemp(3) draws six letters and digits, and Python eight, often straight after a word.
// mktemp(1) draws ten, which can start like one. So if `followsWord`, we do without a second.
std::string generalisePart(const std::string& part, bool followsWord, bool isExclusive,
                           bool isTemporary) {
  constexpr std::size_t kShortest = 6;
  constexpr std::size_t kUsual = 8;
  constexpr std::size_t kWord = 3;
  const bool isPlain = std::ranges::all_of(part, isWordLetter) && part.size() < kWord + kUsual;
  if (isExclusive && part.size() >= kShortest && (isTemporary ? !isPlain : looksRandom(part))) {
    const std::size_t random = part.size() >= kWord + kUsual ? kUsual : kShortest;
    const std::string word = part.substr(0, part.size() - random);
    const bool keepsWord = word.size() >= kWord && std::ranges::all_of(word, isWordLetter) &&
                           (!followsWord || word == "tmp");
    return keepsWord ? word + "*" : "*";
  }
  // A process id or a time.
  std::string glob;
  for (const char c : part) {
    if (!isTemporary || !isDigit(c)) {
      glob += escapeGlob({&c, 1});
    } else if (!glob.ends_with('*')) {
      glob += '*';
    }
  }
  return glob;
}

// A glob for the names that other runs would choose; nothing if this one looks fixed.
std::optional<std::string> generalise(const std::string& name, bool isExclusive, bool isTemporary) {
  std::string glob;
  for (std::size_t start = 0; start < name.size();) {
    const std::size_t end = std::min(name.find_first_of(".-", start), name.size());
    // The glob of a dot file stays as narrow as it can be.
    const bool followsWord = !glob.empty() && !glob.starts_with('.') && !glob.starts_with('*');
    glob += generalisePart(name.substr(start, end - start), followsWord, isExclusive, isTemporary);
    glob += name.substr(end, 1);
    start = end + 1;
  }
  if (glob == escapeGlob(name)) {
    return std::nullopt;
  }
  // A wildcard matches a leading dot too, and such files are settings that other programs obey.
  if (glob == "*") {
    return "[!.]" + std::string(name.size() - 1, '?');
  }
  return glob.starts_with('*') ? "[!.]" + glob : glob;
}

bool hasAncestorIn(const std::set<std::string>& trees, std::string path) {
  while (path != "/") {
    path = parentOf(path);
    if (trees.contains(path)) {
      return true;
    }
  }
  return false;
}

void dropCovered(std::set<std::string>& paths, const std::set<std::string>& trees) {
  std::erase_if(paths, [&](const std::string& path) {
    return hasAncestorIn(trees, path) || (&paths != &trees && trees.contains(path));
  });
}

// A directory that was listed as well needs fewer files to be taken as a whole.
void group(std::set<std::string>& paths, const std::set<std::string>& listed,
           const std::string& home) {
  for (bool hasGrown = true; std::exchange(hasGrown, false);) {
    dropCovered(paths, paths);
    std::map<std::string, std::size_t> counts;
    for (const std::string& path : paths) {
      // A socket needs a rule of its own.
      if (const auto status = statusOf(path); !status || !S_ISSOCK(status->st_mode)) {
        ++counts[parentOf(path)];
      }
    }
    for (const auto& [directory, count] : counts) {
      if (count + (listed.contains(directory) ? 1 : 0) >= kGroupSize &&
          !isTooWide(directory, home)) {
        hasGrown = paths.insert(directory).second || hasGrown;
      }
    }
  }
}

}  // namespace

bool asksTooMuch(const Denial& denial) {
  return denial.remedy && !denial.isNew &&
         isTooWideRule(denial.remedy->word, denial.remedy->value, homeDirectory());
}

std::optional<std::string> Advice::globFor(const std::string& path, Origin origin,
                                           bool callsHaveRun) {
  if (!origin.isNew) {
    return std::nullopt;
  }
  const auto status = entryStatusOf(path);
  // A name that stays is random only if nobody else may read it, as with mkstemp(3).
  const bool isPrivate = !status || (status->st_mode & (S_IRWXG | S_IRWXO)) == 0;
  return generalise(nameOf(path), origin.isExclusive && isPrivate, callsHaveRun && !status);
}

void Advice::add(const Denial& denial) {
  if (denial.isHarmless) {
    return;
  }
  // In the next run, a pseudo-terminal's number may be that of one of the user's own.
  if (denial.remedy && !isWithin(denial.remedy->value, "/dev/pts") && wanted_.size() < kMaxWanted) {
    wanted_.try_emplace({denial.remedy->word, denial.remedy->value},
                        Origin{denial.isNew, denial.isExclusive});
  } else if (withoutRemedy_.size() < kMaxHopeless) {
    withoutRemedy_.insert(denial.message);
  }
}

std::vector<Rule> Advice::rules(bool callsHaveRun) const {
  const std::string home = homeDirectory();
  std::map<Word, std::set<std::string>> values;
  std::set<std::string> sockets;
  std::set<std::string> made;
  for (const auto& [rule, origin] : wanted_) {
    if (origin.isNew) {
      made.insert(rule.second);
    }
  }
  std::map<std::string, std::string> globs;  // by one of the names that they stand for
  for (const auto& [rule, origin] : wanted_) {
    const auto& [word, value] = rule;
    const bool isFile = word <= Word::Write;
    const auto status = isFile ? entryStatusOf(value) : std::nullopt;
    if (isFile && (hasAncestorIn(made, value) || (word != Word::Write && made.contains(value)))) {
      continue;
    }
    if (!origin.isNew && isTooWideRule(word, value, home)) {
      continue;
    }
    if (const auto glob = globFor(value, origin, callsHaveRun)) {
      if (!isTooWideGlob(parentOf(value), *glob, home)) {
        globs[value] = joinPath(escapeGlob(parentOf(value)), *glob);
      }
    } else if (word == Word::Write && status && S_ISSOCK(status->st_mode)) {
      sockets.insert(value);
    } else if (!isFile || word == Word::Write || status) {
      values[word].insert(value);
    }
  }

  std::set<std::string>& written = values[Word::Write];
  group(written, {}, home);
  dropCovered(values[Word::Read], written);
  group(values[Word::Read], values[Word::List], home);
  for (const Word wider : {Word::Write, Word::Read, Word::List}) {
    dropCovered(values[Word::List], values[wider]);
  }
  for (const auto& [path, glob] : globs) {
    if (!hasAncestorIn(written, path)) {
      values[Word::Create].insert(glob);
    }
  }
  written.merge(sockets);

  std::vector<Rule> rules;
  for (const auto& [word, all] : values) {
    for (const std::string& value : all) {
      rules.push_back({word, value});
    }
  }
  return rules;
}

std::vector<std::string> Advice::unanswered(bool callsHaveRun) const {
  const std::string home = homeDirectory();
  std::set<std::string> all = withoutRemedy_;
  const auto refuse = [&](const std::string& verb, const std::string& path) {
    all.insert("may not " + verb + " " + path + ", which is too wide to suggest");
  };
  for (const auto& [rule, origin] : wanted_) {
    const auto& [word, value] = rule;
    if (!origin.isNew && isTooWideRule(word, value, home)) {
      refuse(word == Word::Write ? "change" : (word == Word::List ? "list" : "read"), value);
    } else if (const auto glob = globFor(value, origin, callsHaveRun);
               glob && isTooWideGlob(parentOf(value), *glob, home)) {
      refuse("create", joinPath(parentOf(value), *glob));
    }
  }
  return {all.begin(), all.end()};
}

}  // namespace confine
