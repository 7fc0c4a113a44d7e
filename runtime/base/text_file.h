#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "chaperone/descriptor.h"

namespace chaperone {

// All of a file or pipe. Throws Error if it cannot be read or holds more than `limit` bytes.
std::string readWholeFile(const std::string& file, std::size_t limit);
std::string readWholeFile(const Descriptor& fd, const std::string& file, std::size_t limit);

// Converts UTF-16 with a byte order mark to UTF-8, and CRLF and CR to LF. Other bytes stay, since
// file names need not be UTF-8. Throws an Error that names `file` if the UTF-16 is broken.
std::string decodeText(std::string_view bytes, std::string_view file);

}  // namespace chaperone
