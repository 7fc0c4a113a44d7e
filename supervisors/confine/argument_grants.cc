#include "argument_grants.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <set>
#include <utility>

#include "paths.h"
#include "stream_grants.h"

namespace confine {
namespace {

std::optional<int> descriptorNamedBy(std::string_view name) {
  for (const std::string_view directory : {"/dev/fd/", "/proc/self/fd/"}) {
    if (name.starts_with(directory)) {
      return parseNumber(name.substr(directory.size()), INT_MAX);
    }
  }
  return std::nullopt;
}

// The word itself, the value of --input=FILE, a file: URL, and ImageMagick's png:FILE and FILE[0].
std::vector<std::string> namesIn(const std::string& word) {
  std::vector<std::string> names{word};
  for (const char separator : {'=', ':'}) {
    if (const std::size_t at = word.find(separator); at != std::string::npos) {
      const std::string_view key = std::string_view(word).substr(0, at);
      const bool isUrl = word.compare(at, 3, "://") == 0 && key != "file";
      if (key.find_first_of(" /") == std::string_view::npos && !isUrl) {
        names.push_back(word.substr(at + 1));
      }
    }
  }
  if (word.ends_with(']')) {
    names.push_back(word.substr(0, word.rfind('[')));
  }
  return names;
}

// Such an option names a file in order to keep the program away from it.
bool isExclusion(std::string_view option) {
  return option.starts_with('-') && option.find('=') == std::string_view::npos &&
         !option.starts_with("--no-") &&
         (option.ends_with("-exclude") || option.ends_with("-ignore"));
}

// In these, each entry is another program's, and stands for what used to be its dot directory.
bool isBaseDirectory(const std::string& path) {
  static const std::set<std::string> kBases = [] {
    std::set<std::string> bases;
    for (const auto& [variable, usual] : {std::pair{"XDG_CONFIG_HOME", ".config"},
                                          {"XDG_CACHE_HOME", ".cache"},
                                          {"XDG_DATA_HOME", ".local/share"},
                                          {"XDG_STATE_HOME", ".local/state"},
                                          {"", ".local"}}) {
      for (const std::string& base :
           {joinPath(homeDirectory(), usual), userDirectory(variable, usual)}) {
        bases.insert(realPath(base).value_or(base));
      }
    }
    return bases;
  }();
  return kBases.contains(realPath(path).value_or(path));
}

// Not if it is on the way to the start directory.
bool isDotName(const std::string& path, const std::string& start) {
  const std::string name = nameOf(path);
  return !isWithin(start, path) && name != "." && name != ".." && !name.empty() &&
         (name.starts_with('.') || isBaseDirectory(parentOf(path)));
}

// Each part of `path` that ends in a dot name.
std::vector<std::string> dotPartsOf(const std::string& path, const std::string& start) {
  std::vector<std::string> parts;
  for (std::string part = path; !isWithin(start, part) && part != "/"; part = parentOf(part)) {
    if (isDotName(part, start)) {
      parts.push_back(part);
    }
  }
  return parts;
}

std::string plainNameOf(const std::string& path) {
  std::string name = nameOf(path);
  for (const std::string_view mark : {".", "dot-", "dot_"}) {
    name.erase(0, name.starts_with(mark) ? mark.size() : 0);
  }
  return name;
}

// The part of `path` below the user's home, by whichever name it spells that; or "".
std::string belowHome(const std::string& path) {
  const std::string home = homeDirectory();
  const std::string plain = std::filesystem::path(path).lexically_normal();
  std::string above = parentOf(plain);
  while (above != "/" && realPath(above) != home) {
    above = parentOf(above);
  }
  const bool isBelow = realPath(above) == home && realPath(plain) == realPath(path);
  return isBelow ? plain.substr(joinPath(above, "").size()) : "";
}

// A link as a manager of dot files makes it: right in the home, or to a copy of its own place
// there. A package among the settings cannot make one, since no secret's path ends in the
// package's.
bool isAmongSettings(const std::string& path) {
  const std::string setting = belowHome(path);
  if (!setting.starts_with('.')) {
    return false;
  }
  std::vector<std::string> own = splitAt(setting, '/');
  if (own.size() == 1) {
    return true;
  }
  if (own.front() == ".config") {
    own.erase(own.begin());
  }
  const std::vector<std::string> target = splitAt(realPath(path).value_or(""), '/');
  return target.size() >= own.size() &&
         std::equal(own.rbegin(), own.rend(), target.rbegin(),
                    [](const std::string& one, const std::string& other) {
                      return plainNameOf(one) == plainNameOf(other);
                    });
}

// Some programs keep ordinary files, such as `file`, in a store behind links.
bool isStore(const std::string& part, const std::string& file) {
  return nameOf(part) == ".pnpm" ||
         (nameOf(part) == ".git" && isWithin(file, part + "/annex/objects"));
}

// To lie in a dot directory, as a package in ~/.cargo does, gives a link no claim on the rest of
// it.
bool straysInDotDirectory(const std::string& link, const std::string& file,
                          const std::string& start) {
  const std::string home = homeDirectory();
  const std::string target = tracePath(link);
  const auto isPlainFrom = [&](const std::string& place, const std::string& path) {
    return std::ranges::all_of(dotPartsOf(path, place),
                               [&](const std::string& part) { return isStore(part, file); });
  };
  const auto holds = [&](const std::string& place, const std::string& path) {
    return isWithin(path, place) && isPlainFrom(place, path);
  };
  const std::string directory = parentOf(link);
  const bool keepsDotName =
      isDotName(link, home) && nameOf(link) == nameOf(target) && isPlainFrom(home, directory);
  return !keepsDotName && !isPlainFrom(home, target) && !holds(directory, target) &&
         (isDotName(start, home) || !(holds(start, target) || holds(start, file)));
}

// An archive or an earlier run may have left a link with a harmless name.
bool leadsToOtherDotName(const std::string& path, const std::string& start) {
  if (!realPath(path)) {
    return true;
  }
  std::vector<std::string> passed;
  const std::string real = tracePath(path, &passed);
  const std::vector<std::string> named = dotPartsOf(path, start);
  return std::ranges::any_of(passed, [&](const std::string& part) {
    if (linkText(part) && straysInDotDirectory(part, real, start)) {
      return true;
    }
    return isDotName(part, start) && !isStore(part, real) &&
           std::ranges::none_of(named, [&](const std::string& own) {
             return nameOf(own) == nameOf(part) && realPath(own) == realPath(part);
           });
  });
}

// Dot files hold keys and tokens, so the user must have spelled one out, as a word of its own.
bool isMeant(const std::string& path, bool isWholeWord, const std::string& start) {
  if (dotPartsOf(path, start).empty()) {
    return !leadsToOtherDotName(path, start);
  }
  return isWholeWord && (isAmongSettings(path) || !leadsToOtherDotName(path, start));
}

}  // namespace

std::vector<int> grantArguments(FilePolicy& files, const std::vector<std::string>& command,
                                const std::string& startDirectory) {
  std::vector<int> descriptors;
  for (std::size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i];
    if (isExclusion(command[i - 1]) || isExclusion(word.substr(0, word.find('=')))) {
      continue;
    }
    for (const std::string& name : namesIn(word)) {
      const std::string path = joinPath(startDirectory, name);
      if (const auto fd = descriptorNamedBy(name)) {
        descriptors.push_back(*fd);
      } else if (const auto status = statusOf(path); status && S_ISREG(status->st_mode)) {
        if (isMeant(path, name == word, startDirectory)) {
          files.grantIfNew(path);
        }
        break;
      }
    }
  }
  std::erase_if(descriptors, [](int fd) { return !isInherited(fd); });
  return descriptors;
}

}  // namespace confine
