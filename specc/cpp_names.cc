#include "specc/cpp_names.h"

#include <fmt/format.h>

namespace chaperone::specc {
namespace {

constexpr std::string_view kTaken =
    " alignas alignof and and_eq asm auto bitand bitor case catch char char8_t char16_t char32_t"
    " class compl concept consteval constexpr constinit const_cast co_await co_return co_yield"
    " decltype defined delete do double dynamic_cast enum explicit export float friend goto inline"
    " long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected"
    " public register reinterpret_cast requires short signed sizeof static static_assert"
    " static_cast struct switch template this thread_local throw try typedef typeid typename typeof"
    " union unsigned using virtual void volatile wchar_t while xor xor_eq INT64_MAX INT64_MIN"
    " Arg Int Map Set ";

}  // namespace

bool isFreeCppName(std::string_view name) {
  return !name.starts_with('_') && !name.starts_with("CHAPERONE") &&
         kTaken.find(fmt::format(" {} ", name)) == std::string_view::npos;
}

std::string quoteForCpp(std::string_view bytes) {
  std::string literal = "\"";
  for (const char byte : bytes) {
    if (byte == '"' || byte == '\\' || byte == '?') {
      literal += {'\\', byte};
    } else if (byte >= ' ' && byte <= '~') {
      literal += byte;
    } else {
      literal += fmt::format("\\{:03o}", static_cast<unsigned char>(byte));
    }
  }
  return literal + '"';
}

std::string commentText(std::string_view text) {
  std::string safe(text);
  for (char& byte : safe) {
    // A backslash would carry the comment into the next line.
    byte = byte < ' ' || byte > '~' || byte == '\\' || byte == '?' ? '_' : byte;
  }
  return safe;
}

}  // namespace chaperone::specc
