#include "runtime/base/text_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <system_error>

#include "chaperone/descriptor.h"
#include "chaperone/errors.h"
#include "runtime/base/printable.h"

namespace chaperone {
namespace {

[[noreturn]] void rejectUnreadable(const std::string& file) {
  const std::string cause = std::generic_category().message(errno);
  throw Error(fmt::format("cannot read '{}': {}", printable(file), cause));
}

std::string fromUtf16(std::string_view bytes, std::string_view file) {
  std::string text(bytes.size() / 2 * 3, '\0');  // a unit becomes at most three bytes
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw Error(fmt::format("{}: this system cannot convert UTF-16; save the file as UTF-8",
                            printable(file)));
  }
  ::iconv(converter, &from, &unread, &to, &room);
  ::iconv_close(converter);
  text.resize(text.size() - room);
  if (unread > 0) {
    throw Error(fmt::format("{}:{}: broken UTF-16; save the file as UTF-8", printable(file),
                            std::ranges::count(text, '\n') + 1));
  }
  return text;
}

std::string withLineFeeds(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  char previous = '\0';
  for (const char c : text) {
    if (c != '\n' || previous != '\r') {
      out += c == '\r' ? '\n' : c;
    }
    previous = c;
  }
  return out;
}

}  // namespace

std::string readWholeFile(const std::string& file, std::size_t limit) {
  const Descriptor fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!fd) {
    rejectUnreadable(file);
  }
  return readWholeFile(fd, file, limit);
}

std::string readWholeFile(const Descriptor& fd, const std::string& file, std::size_t limit) {
  std::string bytes;
  std::array<char, 16384> chunk{};
  while (bytes.size() <= limit) {
    const ssize_t count = ::read(fd.get(), chunk.data(), chunk.size());
    if (count == 0) {
      return bytes;
    }
    if (count > 0) {
      bytes.append(chunk.data(), static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      rejectUnreadable(file);
    }
  }
  constexpr std::size_t kMebibyte = 1 << 20;
  const bool isRound = limit % kMebibyte == 0;
  throw Error(fmt::format("cannot read '{}': it is over the limit of {} {}", printable(file),
                          isRound ? limit / kMebibyte : limit, isRound ? "MiB" : "bytes"));
}

std::string decodeText(std::string_view bytes, std::string_view file) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return withLineFeeds(fromUtf16(bytes, file));
  }
  return withLineFeeds(bytes);
}

}  // namespace chaperone
