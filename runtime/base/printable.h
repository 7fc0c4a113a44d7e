#pragma once

#include <string>
#include <string_view>

#include "chaperone/text.h"

namespace chaperone {

// Whether a terminal or an editor would act on the character, or hide it, instead of showing it.
bool isUnsafeToShow(char32_t code);

// As printable().
void appendPrintable(std::string& out, std::string_view bytes);

// The same in double quotes, with quotes and backslashes escaped so that it is unambiguous.
void appendQuoted(std::string& out, std::string_view bytes);

}  // namespace chaperone
