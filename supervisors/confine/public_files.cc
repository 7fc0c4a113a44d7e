#include "public_files.h"

#include <dirent.h>
#include <fcntl.h>

#include <memory>

#include "paths.h"

namespace confine {
namespace {

// Root pays for this walk at each start, so a name is looked up from its directory, and a link,
// which most names in /etc are, not at all.
bool collect(int directory, const char* name, const std::string& path, std::string_view searched,
             std::vector<std::string>& parts) {
  struct stat status{};
  if (::fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || S_ISLNK(status.st_mode)) {
    return true;
  }
  const mode_t needed = S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
  if ((status.st_mode & needed) != needed) {
    return false;
  }
  const std::size_t before = parts.size();
  bool isWhole = true;
  if (S_ISDIR(status.st_mode) && (isWithin(path, searched) || isWithin(searched, path))) {
    const int fd = ::openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(fd >= 0 ? ::fdopendir(fd) : nullptr,
                                                      ::closedir);
    isWhole = entries != nullptr;
    while (const dirent* entry = entries ? ::readdir(entries.get()) : nullptr) {
      const std::string_view inner = entry->d_name;
      if (entry->d_type != DT_LNK && inner != "." && inner != "..") {
        isWhole = collect(::dirfd(entries.get()), entry->d_name, joinPath(path, inner), searched,
                          parts) &&
                  isWhole;
      }
    }
  }
  if (isWhole) {
    parts.resize(before);
    parts.push_back(path);
  }
  return isWhole;
}

}  // namespace

bool collectPublic(const std::string& path, std::string_view searched,
                   std::vector<std::string>& parts) {
  return collect(AT_FDCWD, path.c_str(), path, searched, parts);
}

}  // namespace confine
