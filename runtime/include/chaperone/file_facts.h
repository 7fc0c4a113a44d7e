#pragma once

#include <cstdint>

namespace chaperone {

// What was at a name when it was resolved. No lock keeps these true.
struct FileFacts {
  bool exists = false;
  std::uint32_t mode = 0;  // type and permissions, as st_mode
  std::uint32_t owner = 0;
  std::uint32_t group = 0;
  std::uint64_t links = 0;
  std::uint64_t size = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
};

}  // namespace chaperone
