#pragma once

#include <string>
#include <string_view>

namespace chaperone {

// Whether a terminal or an editor would act on the character, or hide it, instead of showing it.
bool isUnsafeToShow(char32_t code);

// `bytes` as one line that is safe on a terminal: unsafe characters and invalid UTF-8 become
// escapes such as \n, \x1b and \u202e. Backslashes stay, so applying it twice changes nothing.
std::string printable(std::string_view bytes);
void appendPrintable(std::string& out, std::string_view bytes);

// The same in double quotes, with quotes and backslashes escaped so that it is unambiguous.
void appendQuoted(std::string& out, std::string_view bytes);

}  // namespace chaperone
