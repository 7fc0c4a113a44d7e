#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace chaperone {

struct Utf8Character {
  char32_t code;
  std::size_t size;
};

// The character that `bytes` starts with. As in RFC 3629, overlong forms, surrogates and values
// beyond U+10FFFF are none.
std::optional<Utf8Character> firstCharacter(std::string_view bytes);

}  // namespace chaperone
