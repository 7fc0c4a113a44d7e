#include "kept_homes.h"

#include <fnmatch.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <tuple>

#include "file_trees.h"
#include "paths.h"

namespace confine {
namespace {

constexpr std::time_t kWeek = std::time_t{7} * 24 * 60 * 60;

// The command may not fill the user's disk, and so neither may we, with a copy of its sparse file.
constexpr std::uint64_t kLargestCopy = std::uint64_t{1} << 30;

constexpr const char* kNameFormat = "%Y-%m-%d-%H%M%S-XXXXXX";
constexpr const char* kNameGlob = "[0-9][0-9][0-9][0-9]-*-??????";

std::string homesDirectory() { return tracePath(stateDirectories().front()) + "/homes"; }

void makeDirectories(const std::string& path) {
  if (!isDirectory(path)) {
    makeDirectories(parentOf(path));
    ::mkdir(path.c_str(), S_IRWXU);
  }
}

}  // namespace

std::vector<std::string> stateDirectories() {
  std::vector<std::string> places{userDirectory("XDG_STATE_HOME", ".local/state") + "/chaperone"};
  if (std::string usual = homeDirectory() + "/.local/state/chaperone"; usual != places.front()) {
    places.push_back(std::move(usual));
  }
  return places;
}

std::optional<std::string> keepHome(const std::string& directory, std::uint64_t size) {
  const std::time_t now = std::time(nullptr);
  std::tm time{};
  std::array<char, 64> name{};
  std::ignore = std::strftime(name.data(), name.size(), kNameFormat, ::localtime_r(&now, &time));
  const std::string homes = homesDirectory();
  makeDirectories(homes);
  std::string place = joinPath(homes, name.data());
  if (::mkdtemp(place.data()) == nullptr) {
    return std::nullopt;
  }
  if (::rename(directory.c_str(), place.c_str()) != 0) {
    if (errno != EXDEV || size > kLargestCopy || !copyTree(directory, place)) {
      removeTree(place);
      return std::nullopt;
    }
    removeTree(directory);
  }
  ::utimensat(AT_FDCWD, place.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  return place;
}

void removeOldHomes() {
  const std::string homes = homesDirectory();
  for (const std::string& name : entriesOf(homes)) {
    const std::string home = joinPath(homes, name);
    const auto status =
        ::fnmatch(kNameGlob, name.c_str(), 0) == 0 ? entryStatusOf(home) : std::nullopt;
    if (status && S_ISDIR(status->st_mode) && status->st_mtime + kWeek < std::time(nullptr)) {
      removeTree(home);
    }
  }
}

}  // namespace confine
