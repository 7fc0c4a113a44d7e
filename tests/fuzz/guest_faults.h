#pragma once

#include <csignal>
#include <cstdlib>

#include "ghost-emu/memory/fault_scope.h"

namespace chaperone::fuzz {

// Lets a fault in the guest's memory come back as a trap, as ghost-emu does. Any other is a
// finding. libFuzzer sets its own handlers after LLVMFuzzerInitialize, so call this for each input.
inline void catchGuestFaults() {
  struct sigaction action{};
  action.sa_sigaction = [](int /*signal*/, siginfo_t* fault, void* /*context*/) {
    ghost::FaultScope::land(*fault);
    std::abort();
  };
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  ::sigaction(SIGSEGV, &action, nullptr);
  ::sigaction(SIGBUS, &action, nullptr);
}

}  // namespace chaperone::fuzz
