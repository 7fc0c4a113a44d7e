#include "specc/whole_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "chaperone/descriptor.h"
#include "chaperone/errors.h"
#include "runtime/base/write_fully.h"

namespace chaperone::specc {
namespace {

bool writeAll(int fd, std::string_view text) {
  errno = writeFully(fd, text).error;
  return errno == 0;
}

}  // namespace

void writeWholeFile(const std::string& path, std::string_view text) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_TRUNC, 0666));
  if (!file || !writeAll(file.get(), text)) {
    throw Error(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  }
}

void replaceFile(const std::string& path, std::string_view text) {
  if (struct stat status{}; ::lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    writeWholeFile(path, text);
    return;
  }
  const std::string draft = fmt::format("{}.{:x}.tmp", path, ::arc4random());
  const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file || !writeAll(file.get(), text) || std::rename(draft.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    throw Error(fmt::format("cannot write {}: {}", path, std::strerror(cause)));
  }
}

std::string withoutByteOrderMark(std::string text) {
  if (constexpr std::string_view kMark = "\xef\xbb\xbf"; text.starts_with(kMark)) {
    text.erase(0, kMark.size());
  }
  return text;
}

}  // namespace chaperone::specc
