#include "contents.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "failure.h"
#include "file_state.h"

namespace journal {

using chaperone::Descriptor;

Descriptor openContents(const std::string& path, int access) {
  const int flags = access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  struct stat status{};
  must(::lstat(path.c_str(), &status), "find it");
  if (!S_ISREG(status.st_mode)) {
    throw Failure("open it as a regular file", EINVAL);
  }
  const bool isOurs = status.st_uid == ::geteuid();
  int fd = ::open(path.c_str(), flags | (isOurs || ::geteuid() == 0 ? O_NOATIME : 0));
  if (fd < 0 && errno == EPERM) {
    fd = ::open(path.c_str(), flags);
  }
  if (fd < 0 && errno == EACCES && isOurs) {
    const mode_t mode = status.st_mode & ALLPERMS;
    must(setMode(path, mode | S_IRUSR | S_IWUSR), "open it");
    fd = ::open(path.c_str(), flags | O_NOATIME);
    setMode(path, mode);
  }
  return Descriptor(must(fd, "open it"));
}

void copyContents(int from, int to) {
  if (::ioctl(to, FICLONE, from) == 0) {
    return;
  }
  const off_t size = must(::lseek(from, 0, SEEK_END), "copy it");
  for (off_t place = 0; place < size;) {
    place = ::lseek(from, place, SEEK_DATA);
    if (place < 0 && errno == ENXIO) {
      break;
    }
    const off_t end = must(::lseek(from, place, SEEK_HOLE), "copy it");
    must(::lseek(to, place, SEEK_SET), "copy it");
    while (place < end) {
      if (must(::sendfile(to, from, &place, static_cast<std::size_t>(end - place)), "copy it") ==
          0) {
        throw Failure("copy it, since it shrank meanwhile", EBUSY);
      }
    }
  }
  must(::ftruncate(to, size), "copy it");
}

bool haveSameContents(const std::string& one, const std::string& other) {
  constexpr std::size_t kPieceSize = 64 << 10;
  const Descriptor first = openContents(one, O_RDONLY);
  const Descriptor second = openContents(other, O_RDONLY);
  const off_t size = ::lseek(first.get(), 0, SEEK_END);
  if (size != ::lseek(second.get(), 0, SEEK_END)) {
    return false;
  }
  const auto pieceAt = [](const Descriptor& file, off_t place) {
    std::string piece(kPieceSize, '\0');
    piece.resize(static_cast<std::size_t>(
        must(::pread(file.get(), piece.data(), piece.size(), place), "read it")));
    return piece;
  };
  for (off_t place = 0; place < size; place += kPieceSize) {
    if (pieceAt(first, place) != pieceAt(second, place)) {
      return false;
    }
  }
  return true;
}

}  // namespace journal
