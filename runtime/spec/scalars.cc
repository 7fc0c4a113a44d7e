// The operations on a spec's ints and strings.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "chaperone/errors.h"
#include "chaperone/glob.h"
#include "chaperone/spec_values.h"
#include "runtime/base/text_file.h"

namespace chaperone::spec {
namespace {

constexpr std::size_t kMostQuoted = 100;

Int checked(bool overflows, const Int& result) {
  if (overflows) {
    throw Error("the result does not fit in 64 bits");
  }
  return result;
}

void requireDivisor(Int right) {
  if (right == 0) {
    throw Error("division by zero");
  }
}

void requireShift(Int count) {
  if (count < 0 || count > 63) {
    throw Error(fmt::format("cannot shift by {} bits", count));
  }
}

void requireRoom(std::size_t size) {
  if (size > kMaxBytes) {
    throw Error(fmt::format("a string is over the limit of {} MiB", kMaxBytes >> 20));
  }
}

std::string_view withoutLastSlashes(std::string_view path) {
  const std::size_t last = path.find_last_not_of('/');
  return path.substr(0, last == std::string_view::npos ? 1 : last + 1);
}

}  // namespace

Int add(Int left, Int right) {
  Int result = 0;
  return checked(__builtin_add_overflow(left, right, &result), result);
}

Int subtract(Int left, Int right) {
  Int result = 0;
  return checked(__builtin_sub_overflow(left, right, &result), result);
}

Int multiply(Int left, Int right) {
  Int result = 0;
  return checked(__builtin_mul_overflow(left, right, &result), result);
}

Int divide(Int left, Int right) {
  requireDivisor(right);
  return right == -1 ? subtract(0, left) : left / right;
}

Int modulo(Int left, Int right) {
  requireDivisor(right);
  return right == -1 ? 0 : left % right;
}

Int shiftLeft(Int left, Int right) {
  requireShift(right);
  return left << right;
}

Int shiftRight(Int left, Int right) {
  requireShift(right);
  return left >> right;
}

std::string concatenate(const std::string& left, const std::string& right) {
  requireRoom(left.size() + right.size());
  return left + right;
}

std::string substring(const std::string& text, Int start, Int length) {
  if (start < 0 || length < 0) {
    throw Error("substr takes no negative number");
  }
  return text.substr(std::min(static_cast<std::size_t>(start), text.size()),
                     static_cast<std::size_t>(length));
}

Int parseInt(const std::string& text) {
  Int number = 0;
  const char* end = text.data() + text.size();
  if (const auto [stop, error] = std::from_chars(text.data(), end, number);
      error != std::errc{} || stop != end) {
    throw Error(fmt::format("'{}' is not a decimal integer", text.substr(0, kMostQuoted)));
  }
  return number;
}

std::string toBytes(Int number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

Int fromBytes(const std::string& bytes) {
  Int number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

Int byteAt(const std::string& text, Int index) {
  if (index < 0 || index >= std::ssize(text)) {
    throw Error(fmt::format("there is no byte {} in a string of {}", index, text.size()));
  }
  return static_cast<unsigned char>(text[static_cast<std::size_t>(index)]);
}

std::string fromByte(Int byte) {
  if (byte < 0 || byte > UINT8_MAX) {
    throw Error(fmt::format("{} is no byte", byte));
  }
  return {static_cast<char>(byte)};
}

std::string toHex(const std::string& text) {
  requireRoom(2 * text.size());
  std::string digits;
  for (const char byte : text) {
    digits += fmt::format("{:02x}", static_cast<unsigned>(static_cast<unsigned char>(byte)));
  }
  return digits;
}

std::string replaceAll(const std::string& text, const std::string& old,
                       const std::string& replacement) {
  if (old.empty()) {
    throw Error("replace cannot look for an empty string");
  }
  std::string result;
  std::size_t start = 0;
  for (std::size_t at = 0; (at = text.find(old, start)) != std::string::npos;) {
    requireRoom(result.append(text, start, at - start).append(replacement).size());
    start = at + old.size();
  }
  return concatenate(result, text.substr(start));
}

Set<std::string> linesOf(const std::string& text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::istringstream stream(decodeText(text, "lines()"));
  Set<std::string> lines;
  for (std::string line; std::getline(stream, line);) {
    line.erase(0, line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
    line.erase(line.find_last_not_of(" \t") + 1).erase(0, line.find_first_not_of(" \t"));
    if (!line.empty()) {
      lines.add(line);
    }
  }
  return lines;
}

std::string baseName(const std::string& path) {
  const std::string_view name = withoutLastSlashes(path);
  return std::string(name == "/" ? name : name.substr(name.rfind('/') + 1));
}

std::string dirName(const std::string& path) {
  const std::size_t slash = withoutLastSlashes(path).rfind('/');
  return slash == std::string_view::npos
             ? "."
             : std::string(withoutLastSlashes(std::string_view(path).substr(0, slash + 1)));
}

bool matchesText(const std::string& text, const std::string& pattern) {
  return Glob(pattern, "/").matches(text.starts_with('/') ? text : '/' + text);
}

bool hasElement(const std::vector<std::string>& list, const std::string& text) {
  return std::ranges::find(list, text) != list.end();
}

std::string show(Int number) { return std::to_string(number); }

std::string show(bool flag) { return flag ? "true" : "false"; }

}  // namespace chaperone::spec
