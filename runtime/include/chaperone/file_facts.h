#pragma once

#include <cstdint>
#include <string>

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
  bool isUnlinked = false;  // of an open file: the name that it was opened by has been removed
};

// What is behind a descriptor. If it is not open, the path is empty and nothing exists.
struct OpenFile {
  std::string path;  // absolute, or a name such as "pipe:[42]"
  FileFacts facts;
};

struct DescriptorState {
  std::int64_t offset = 0;
  int flags = 0;  // as open(2) takes them
};

}  // namespace chaperone
