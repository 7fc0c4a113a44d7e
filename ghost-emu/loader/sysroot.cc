#include "ghost-emu/loader/sysroot.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>

namespace chaperone::ghost {

Sysroot::Sysroot(std::string directory, bool is64) : directory_(std::move(directory)), is64_(is64) {
  if (DIR* listing = ::opendir(directory_.c_str())) {
    while (const dirent* entry = ::readdir(listing)) {
      if (entry->d_name[0] != '.') {
        tops_.push_back(std::string("/") + entry->d_name + "/");
      }
    }
    ::closedir(listing);
  }
}

std::string Sysroot::translate(const std::string& path) const {
  const auto exists = [](const std::string& name) { return ::access(name.c_str(), F_OK) == 0; };
  if (std::ranges::none_of(tops_, [&](const std::string& top) { return path.starts_with(top); })) {
    return path;
  }
  // A cross toolchain keeps the 64-bit libraries in lib.
  if (!is64_ && path.starts_with("/lib/")) {
    if (std::string name = directory_ + "/lib32" + path.substr(4); exists(name)) {
      return name;
    }
  }
  const std::string name = directory_ + path;
  return exists(name) ? name : path;
}

}  // namespace chaperone::ghost
