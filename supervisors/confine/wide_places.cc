#include "wide_places.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "chaperone/name_shapes.h"
#include "paths.h"

namespace confine {
namespace {

constexpr std::array kSignsOfHome{".ssh",    ".gnupg",        ".profile",
                                  ".bashrc", ".bash_profile", ".zshrc"};

}  // namespace

bool isTooWide(const std::string& directory) {
  static const std::string kHome = homeDirectory();
  return chaperone::isSharedDirectory(directory, kHome);
}

// A new settings file is obeyed: ~/.*c would allow a ~/.bashrc, ~/.git* a ~/.gitconfig, and
// ~/.ssh/[!.]????? a ~/.ssh/config. So there, a glob must say "tmp" or start with a whole word.
bool isTooWideGlob(const std::string& directory, const std::string& glob) {
  const std::string place = nameOf(directory);
  const bool isAmongSettings =
      glob.starts_with('.') || (place.starts_with('.') && place != ".cache");
  const bool startsWithWord = glob.find_first_of(".-", 2) < glob.find_first_of("*?[");
  return isAmongSettings && !startsWithWord && glob.find("tmp") == std::string::npos &&
         isTooWide(directory);
}

// A job's HOME may be just its working directory, and then holds nothing of the user's.
bool isTooWideForProject(const std::string& directory) {
  const passwd* user = ::getpwuid(::getuid());
  const auto status = statusOf(directory);
  const std::string home = homeDirectory();
  const bool isLivedIn = std::ranges::any_of(kSignsOfHome, [&](const char* name) {
    return entryStatusOf(joinPath(home, name)).has_value();
  });
  return directory == "/" || (status && (status->st_mode & S_ISVTX) != 0) ||
         (user != nullptr && isWithin(realPath(user->pw_dir).value_or(""), directory)) ||
         (isLivedIn && isWithin(home, directory));
}

}  // namespace confine
