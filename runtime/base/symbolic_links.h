#pragma once

#include <string>
#include <string_view>

namespace chaperone {

// An absolute name as the monitor sees it now, with no link, `.` or `..` left. Unlike realpath(3),
// it goes on where a component is missing, and follows a dangling link.
std::string withoutLinks(std::string_view name, bool followsLast);

}  // namespace chaperone
