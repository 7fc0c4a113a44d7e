#pragma once

#include <string>
#include <string_view>

// What fails throws an Error that names the file and the cause.

namespace chaperone::specc {

void writeWholeFile(const std::string& path, std::string_view text);

// Gives the name a new file, so that nobody sees it half written and a running program keeps the
// old one. A device or a link is written through.
void replaceFile(const std::string& path, std::string_view text);

std::string withoutByteOrderMark(std::string text);

}  // namespace chaperone::specc
