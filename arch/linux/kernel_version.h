#pragma once

#include <optional>
#include <string>

namespace chaperone {

// Why this kernel is too old to supervise anything; nothing if it is not.
std::optional<std::string> findKernelTooOld();

// Throws that as an Error.
void requireSupportedKernel();

}  // namespace chaperone
