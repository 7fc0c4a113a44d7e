#include "arch/linux/abi/call_sites.h"

// Calls are not recorded here: a detour would have to replace the call instruction itself, since no
// register is free before it. With no stub, the other functions have nothing to work on.

namespace chaperone {

std::string_view stubCode() { return {}; }

std::optional<Detour> planDetour(std::string_view /*code*/, std::uint64_t /*site*/, int /*number*/,
                                 std::uint64_t /*trampoline*/) {
  return std::nullopt;
}

void leaveTrampoline(Registers& /*registers*/, const Detour& /*detour*/) {}

StubExit leaveStub(Registers& /*registers*/, const stub::Ring* /*ring*/, bool /*isAtEntry*/) {
  return {};
}

}  // namespace chaperone
