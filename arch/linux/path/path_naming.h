#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "chaperone/descriptor.h"

// Handles on files, and from an open file back to its name.

namespace chaperone {

// What the kernel appends to the name of an unlinked file; see proc_pid_fd(5).
inline constexpr std::string_view kDeletedMark = " (deleted)";

// A file on a mount. A bind mount shows the same directory at another place.
struct MountedFile {
  std::uint64_t mount = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  bool operator==(const MountedFile&) const = default;
};

// `name` is not followed; "" stands for `directory` itself. Failure leaves its cause in errno.
std::optional<MountedFile> identifyFile(int directory, const char* name = "");

// An O_PATH descriptor, by openat2(2). Failure leaves its cause in errno.
Descriptor openHandle(int from, const char* name, std::uint64_t flags, std::uint64_t resolveFlags);

// As readlinkat(2). Failure leaves its cause in errno.
std::optional<std::string> readLinkText(int directory, const char* name);

// The absolute path of one of our descriptors, however long, or a name such as "pipe:[42]" or
// "memfd:cache". An unlinked file has the name that it last had, with no mark, and sets
// `hasLostName`. `tid` is the thread that the file came from, which may be in another mount
// namespace. Throws ArgumentError rather than guess.
std::string nameOpenFile(int fd, int tid, bool* hasLostName = nullptr);

// Whether the file's mount is one that the thread sees, or that we do.
bool isMounted(int fd, int tid);

}  // namespace chaperone
