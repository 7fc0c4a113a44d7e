#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace chaperone {

using KernelVersion = std::pair<std::uint64_t, std::uint64_t>;

bool isKernelAtLeast(KernelVersion version);

// Why this kernel is too old to supervise anything; nothing if it is not.
std::optional<std::string> findKernelTooOld();

// Throws that as an Error.
void requireSupportedKernel();

}  // namespace chaperone
