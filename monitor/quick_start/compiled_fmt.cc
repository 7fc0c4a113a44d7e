// Debian's {fmt} is a shared library, which would bring the shared libstdc++ into every start, and
// its header-only form in every file would double the time of a build. So that form is compiled
// once, here. Whatever is missing still comes from the shared library.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include <string>

namespace {

[[gnu::used]] std::string (*const kFormat)(fmt::string_view, fmt::format_args) = fmt::vformat;
[[gnu::used]] void (*const kPrint)(fmt::string_view, fmt::format_args) = fmt::vprint;

}  // namespace
