#include "paths.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "chaperone/errors.h"

namespace confine {
namespace {

// One call in place of one for each component. False when in doubt.
bool hasNoLinks(const std::string& path) {
  if (!path.starts_with('/') || path.find("..") != std::string::npos) {
    return false;
  }
  open_how how{.flags = O_PATH | O_CLOEXEC, .mode = 0, .resolve = RESOLVE_NO_SYMLINKS};
  const auto fd =
      static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how));
  return fd >= 0 ? ::close(fd) == 0 : errno == ENOENT;
}

}  // namespace

std::string parentOf(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == 0 || slash == std::string_view::npos ? "/" : std::string(path.substr(0, slash));
}

std::string nameOf(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

std::string joinPath(std::string_view directory, std::string_view name) {
  if (name.starts_with('/')) {
    return std::string(name);
  }
  return std::string(directory).append(directory.ends_with('/') ? "" : "/").append(name);
}

bool isWithin(std::string_view path, std::string_view tree) {
  return !tree.empty() && path.starts_with(tree) &&
         (path.size() == tree.size() || tree == "/" || path[tree.size()] == '/');
}

std::optional<struct stat> statusOf(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::optional<struct stat> entryStatusOf(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

bool isDirectory(const std::string& path) {
  const auto status = statusOf(path);
  return status && S_ISDIR(status->st_mode);
}

std::optional<std::string> linkText(const std::string& path) {
  std::array<char, PATH_MAX> text;
  const ssize_t size = ::readlink(path.c_str(), text.data(), text.size());
  if (size <= 0) {
    return std::nullopt;
  }
  return std::string(text.data(), static_cast<std::size_t>(size));
}

std::vector<std::string> entriesOf(const std::string& directory) {
  std::vector<std::string> names;
  if (DIR* listing = ::opendir(directory.c_str())) {
    while (const dirent* entry = ::readdir(listing)) {
      if (const std::string_view name = entry->d_name; name != "." && name != "..") {
        names.emplace_back(name);
      }
    }
    ::closedir(listing);
  }
  return names;
}

std::optional<std::string> realPath(const std::string& path) {
  std::array<char, PATH_MAX> real;
  if (::realpath(path.c_str(), real.data()) == nullptr) {
    return std::nullopt;
  }
  return real.data();
}

std::string tracePath(const std::string& path, std::vector<std::string>* passed) {
  const bool isPlain = hasNoLinks(path);
  constexpr int kMaxLinks = 40;  // path_resolution(7)
  std::string here = "/";
  std::vector<std::string> names = splitAt(path, '/');
  int links = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == "..") {
      here = parentOf(here);
    } else if (!names[i].empty() && names[i] != ".") {
      here = joinPath(here, names[i]);
      if (passed != nullptr) {
        passed->push_back(here);
      }
      const auto text = isPlain ? std::nullopt : linkText(here);
      // Going on would give another answer than the kernel's.
      if (here.size() >= PATH_MAX || (text && ++links > kMaxLinks)) {
        throw chaperone::Error("cannot resolve " + path + ": " +
                               std::strerror(text ? ELOOP : ENAMETOOLONG));
      }
      if (text) {
        here = text->starts_with('/') ? "/" : parentOf(here);
        const std::vector<std::string> more = splitAt(*text, '/');
        names.insert(names.begin() + static_cast<std::ptrdiff_t>(i) + 1, more.begin(), more.end());
      }
    }
  }
  return here;
}

std::string homeDirectory() {
  if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/') {
    return tracePath(home);
  }
  const passwd* user = ::getpwuid(::getuid());
  return user != nullptr && *user->pw_dir == '/' ? tracePath(user->pw_dir) : "";
}

std::string userDirectory(const char* variable, std::string_view inHome) {
  const char* chosen = std::getenv(variable);
  return chosen != nullptr && *chosen == '/' ? chosen : joinPath(homeDirectory(), inHome);
}

std::string readStart(const std::string& path, std::size_t limit) {
  const int fd = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) {
    return {};
  }
  std::string text = readUpTo(fd, limit);
  ::close(fd);
  return text;
}

std::string readUpTo(int fd, std::size_t limit) {
  std::string text;
  std::array<char, 4096> block;
  for (ssize_t size = 0;
       (size = ::read(fd, block.data(), std::min(block.size(), limit - text.size()))) > 0;) {
    text.append(block.data(), static_cast<std::size_t>(size));
  }
  return text;
}

std::vector<std::string> splitAt(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

}  // namespace confine
