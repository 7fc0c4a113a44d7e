#include "runtime/base/printable.h"

#include <fmt/format.h>

#include <cstdint>

#include "runtime/base/utf8.h"

namespace chaperone {
namespace {

void appendByteEscape(std::string& out, char byte) {
  switch (byte) {
    case '\n':
      out += "\\n";
      break;
    case '\r':
      out += "\\r";
      break;
    case '\t':
      out += "\\t";
      break;
    default:
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
}

void appendEscaped(std::string& out, std::string_view bytes, bool inQuotes) {
  while (!bytes.empty()) {
    const auto character = firstCharacter(bytes);
    const std::size_t size = character ? character->size : 1;
    if (character && !isUnsafeToShow(character->code)) {
      if (inQuotes && (bytes.front() == '"' || bytes.front() == '\\')) {
        out += '\\';
      }
      out += bytes.substr(0, size);
    } else if (character && size > 1) {
      out += fmt::format("\\u{:04x}", std::uint32_t{character->code});
    } else {
      appendByteEscape(out, bytes.front());
    }
    bytes.remove_prefix(size);
  }
}

}  // namespace

bool isUnsafeToShow(char32_t code) {
  const auto within = [code](char32_t first, char32_t last) {
    return code >= first && code <= last;
  };
  return code < 0x20 || within(0x7f, 0x9f) ||         // C0, DEL and C1
         code == 0x061c || within(0x200e, 0x200f) ||  // direction marks
         within(0x2028, 0x202e) ||                    // line separators, embeddings and overrides
         within(0x2066, 0x2069) ||                    // isolates
         code == 0x200b || code == 0xfeff;            // spaces of no width
}

std::string printable(std::string_view bytes) {
  std::string out;
  appendPrintable(out, bytes);
  return out;
}

void appendPrintable(std::string& out, std::string_view bytes) { appendEscaped(out, bytes, false); }

void appendQuoted(std::string& out, std::string_view bytes) {
  out += '"';
  appendEscaped(out, bytes, true);
  out += '"';
}

}  // namespace chaperone
