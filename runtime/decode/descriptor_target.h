#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/backend/tracee.h"

namespace chaperone {

// Nothing unless the descriptor is a socket. Throws ArgumentError.
std::optional<SocketFacts> findSocket(Tracee& tracee, int fd);

// What a descriptor is open on: a path, "pipe:[42]" or "TCP 127.0.0.1:4000->127.0.0.1:80". Empty if
// it is not open, or we may not look.
std::string descriptorTarget(Tracee& tracee, std::int64_t fd);

}  // namespace chaperone
