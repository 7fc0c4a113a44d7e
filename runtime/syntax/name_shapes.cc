#include "chaperone/name_shapes.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace chaperone {
namespace {

// Besides the root, its children, the home directory and those above it.
constexpr std::array kSharedPlaces{"/var/tmp",  "/var/lib", "/var/log", "/var/cache", "/var/spool",
                                   "/var/mail", "/dev/shm", "/dev/pts", "/run/user",  "/run/lock"};
constexpr std::array kSharedAtHome{".config",      ".cache", ".local", ".local/share",
                                   ".local/state", ".ssh",   ".gnupg", ".aws"};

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

bool isHash(std::string_view part) {
  constexpr std::size_t kShortest = 8;
  return part.size() >= kShortest &&
         part.find_first_not_of("0123456789abcdef") == std::string::npos &&
         std::ranges::any_of(part, isDigit) && !std::ranges::all_of(part, isDigit);
}

}  // namespace

std::string escapeGlob(std::string_view name) {
  std::string glob;
  for (const char c : name) {
    glob.append(std::string_view("*?[\\").find(c) != std::string_view::npos ? "\\" : "")
        .push_back(c);
  }
  return glob;
}

std::optional<std::string> temporaryGlob(const std::string& name, bool isExclusive,
                                         bool isTemporary) {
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

std::optional<std::string> seriesGlob(const std::string& name) {
  // An ending such as .mp3 counts nothing, but .001 does.
  const std::size_t dot = name.rfind('.');
  const bool hasEnding = dot != std::string::npos && dot + 1 < name.size() &&
                         !isDigit(static_cast<unsigned char>(name[dot + 1])) &&
                         !isHash(name.substr(dot + 1));
  const std::string stem = hasEnding ? name.substr(0, dot) : name;
  std::string glob;
  for (std::size_t start = 0; start < stem.size();) {
    const std::size_t end = std::min(stem.find_first_of(".-_", start), stem.size());
    const std::string part = stem.substr(start, end - start);
    const std::size_t letters = part.find_last_not_of("0123456789") + 1;
    glob += isHash(part)
                ? "[0-9a-f][0-9a-f]*"
                : escapeGlob(part.substr(0, letters)) + (letters < part.size() ? "[0-9]*" : "");
    glob += stem.substr(end, 1);
    start = end + 1;
  }
  return glob != escapeGlob(stem) ? std::optional(glob + escapeGlob(name.substr(stem.size())))
                                  : std::nullopt;
}

bool isSharedDirectory(const std::string& directory, const std::string& home) {
  const std::string parent = directory.substr(0, directory.rfind('/'));
  struct stat status{};
  return parent.empty() || (home + "/").starts_with(directory + "/") || parent == "/home" ||
         parent == "/run/user" ||
         (::stat(directory.c_str(), &status) == 0 && (status.st_mode & S_ISVTX) != 0) ||
         std::ranges::find(kSharedPlaces, directory) != kSharedPlaces.end() ||
         std::ranges::any_of(kSharedAtHome, [&](const char* name) {
           return directory == (home == "/" ? home : home + "/") + name;
         });
}

}  // namespace chaperone
