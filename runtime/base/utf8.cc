#include "runtime/base/utf8.h"

#include <array>
#include <bit>

namespace chaperone {
namespace {

// The least code point that needs as many bytes as the index.
constexpr std::array<char32_t, 5> kLeastCode{0, 0, 0x80, 0x800, 0x10000};
constexpr char32_t kLastCode = 0x10ffff;

}  // namespace

std::optional<Utf8Character> firstCharacter(std::string_view bytes) {
  if (bytes.empty()) {
    return std::nullopt;
  }
  const auto lead = static_cast<unsigned char>(bytes.front());
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size == 0) {
    return Utf8Character{lead, 1};
  }
  if (size == 1 || size >= kLeastCode.size() || size > bytes.size()) {
    return std::nullopt;
  }
  char32_t code = lead & (0x7fU >> size);
  for (const char c : bytes.substr(1, size - 1)) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::countl_one(byte) != 1) {
      return std::nullopt;
    }
    code = (code << 6U) | (byte & 0x3fU);
  }
  if (code < kLeastCode[size] || code > kLastCode || (code >= 0xd800 && code <= 0xdfff)) {
    return std::nullopt;
  }
  return Utf8Character{code, size};
}

void appendUtf8(std::string& out, char32_t code) {
  std::size_t size = kLeastCode.size() - 1;
  while (code < kLeastCode[size]) {
    --size;
  }
  const unsigned marker = size == 1 ? 0 : 0xff00U >> size;
  out += static_cast<char>(marker | (code >> (6 * (size - 1))));
  while (--size > 0) {
    out += static_cast<char>(0x80U | ((code >> (6 * (size - 1))) & 0x3fU));
  }
}

}  // namespace chaperone
