#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "report/entry.h"

namespace chaperone::report {

// Hands each event of a log to `visit`, and holds only one in memory. Returns a remark for each
// kind of line that it left out. Throws Error if the file cannot be read or is no log.
std::vector<std::string> readLog(int fd, const std::string& name,
                                 const std::function<void(const Entry&)>& visit);

}  // namespace chaperone::report
