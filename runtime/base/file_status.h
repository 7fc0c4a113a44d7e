#pragma once

#include <sys/stat.h>

#include "chaperone/file_facts.h"

namespace chaperone {

inline FileFacts factsOf(const struct stat& status) {
  return {.exists = true,
          .mode = status.st_mode,
          .owner = status.st_uid,
          .group = status.st_gid,
          .links = status.st_nlink,
          .size = static_cast<std::uint64_t>(status.st_size),
          .device = status.st_dev,
          .inode = status.st_ino};
}

}  // namespace chaperone
