#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "monitor/options.h"

namespace chaperone {

// This process becomes the command in the options, under their supervisors. `trusted` adds to
// Launch::trustedFiles. Throws Error or CommandError.
[[noreturn]] void superviseCommand(std::string_view subcommand, const Options& options,
                                   const std::vector<std::string>& trusted = {});

}  // namespace chaperone
