#pragma once

#include <cstdint>
#include <optional>

#include "ghost-emu/kernel/guest_call.h"

namespace chaperone::ghost {

// TCGETA, TCGETS, TCGETS2, and the requests that set the same. Nothing for any other request.
std::optional<Result> transferTerminalSettings(GuestCall& call, int fd, std::uint32_t request,
                                               std::uint64_t address);

}  // namespace chaperone::ghost
