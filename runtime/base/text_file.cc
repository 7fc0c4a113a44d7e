#include "runtime/base/text_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "chaperone/errors.h"
#include "runtime/base/descriptor.h"
#include "runtime/base/printable.h"
#include "runtime/base/utf8.h"

namespace chaperone {
namespace {

[[noreturn]] void rejectUnreadable(const std::string& file) {
  const std::string cause = std::generic_category().message(errno);
  throw Error(fmt::format("cannot read '{}': {}", printable(file), cause));
}

std::string fromUtf16(std::string_view bytes, std::string_view file) {
  const std::size_t high = bytes.front() == '\xfe' ? 0 : 1;
  const auto takeUnit = [&bytes, high]() -> char32_t {
    const char32_t unit = (char32_t{static_cast<unsigned char>(bytes[high])} << 8U) |
                          static_cast<unsigned char>(bytes[1 - high]);
    bytes.remove_prefix(2);
    return unit;
  };
  constexpr char32_t kFirstHalf = 0xd800;
  constexpr char32_t kSecondHalf = 0xdc00;
  const auto isHalf = [](char32_t unit, char32_t half) { return (unit & 0xfc00U) == half; };

  std::string text;
  bool isSound = true;
  while (isSound && bytes.size() >= 2) {
    char32_t code = takeUnit();
    isSound = !isHalf(code, kSecondHalf);
    if (isHalf(code, kFirstHalf)) {
      const char32_t second = bytes.size() >= 2 ? takeUnit() : 0;
      isSound = isHalf(second, kSecondHalf);
      code = 0x10000 + ((code & 0x3ffU) << 10U) + (second & 0x3ffU);
    }
    appendUtf8(text, code);
  }
  if (!isSound || !bytes.empty()) {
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
