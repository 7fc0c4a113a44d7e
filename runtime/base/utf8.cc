#include "runtime/base/utf8.h"

#include <utf8/unchecked.h>

namespace chaperone {

std::optional<Utf8Character> firstCharacter(std::string_view bytes) {
  constexpr std::size_t kLongest = 4;
  bytes = bytes.substr(0, kLongest);
  const auto* next = bytes.begin();
  if (utf8::find_invalid(next, bytes.end()) == next) {
    return std::nullopt;
  }
  const char32_t code = utf8::unchecked::next(next);
  return Utf8Character{code, static_cast<std::size_t>(next - bytes.begin())};
}

}  // namespace chaperone
