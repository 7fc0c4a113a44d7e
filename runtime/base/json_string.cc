#include "runtime/base/json_string.h"

#include <algorithm>

#include "runtime/base/printable.h"
#include "runtime/base/utf8.h"

namespace chaperone {
namespace {

void appendHexByte(std::string& out, unsigned byte) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  out += kDigits[(byte >> 4U) & 0xfU];
  out += kDigits[byte & 0xfU];
}

void appendEscape(std::string& out, char32_t code) {
  out += '\\';
  switch (code) {
    case '"':
    case '\\':
      out += static_cast<char>(code);
      break;
    case '\n':
      out += 'n';
      break;
    case '\r':
      out += 'r';
      break;
    case '\t':
      out += 't';
      break;
    default:
      out += 'u';
      appendHexByte(out, code >> 8U);
      appendHexByte(out, code);
  }
}

}  // namespace

bool appendJsonString(std::string& out, std::string_view bytes) {
  const auto isPlain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  bool isExact = true;
  out += '"';
  while (true) {
    const auto plain =
        static_cast<std::size_t>(std::ranges::find_if_not(bytes, isPlain) - bytes.begin());
    out += bytes.substr(0, plain);
    bytes.remove_prefix(plain);
    if (bytes.empty()) {
      break;
    }
    const auto character = firstCharacter(bytes);
    if (!character) {
      isExact = false;
      out += "\\ufffd";
    } else if (character->size == 1 || isUnsafeToShow(character->code)) {
      appendEscape(out, character->code);
    } else {
      out += bytes.substr(0, character->size);
    }
    bytes.remove_prefix(character ? character->size : 1);
  }
  out += '"';
  return isExact;
}

void appendJsonHex(std::string& out, std::string_view bytes) {
  out += '"';
  for (const char byte : bytes) {
    appendHexByte(out, static_cast<unsigned char>(byte));
  }
  out += '"';
}

}  // namespace chaperone
