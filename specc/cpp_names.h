#pragma once

#include <string>
#include <string_view>

// Keeps a spec's text from meaning anything to the C++ compiler.

namespace chaperone::specc {

// Whether a helper's function can have this name: it is no keyword, and not reserved.
bool isFreeCppName(std::string_view name);

// A string literal of exactly these bytes.
std::string quoteForCpp(std::string_view bytes);

// Text that can stand in a // comment.
std::string commentText(std::string_view text);

}  // namespace chaperone::specc
