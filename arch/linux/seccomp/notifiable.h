#pragma once

#include <cstddef>
#include <cstdint>

#include "arch/linux/abi/abi_table.h"

// The calls for which the filter may notify the listener, in place of a ptrace stop.

namespace chaperone {

// They are frequent, seldom rewritten, and never wait for a signal. So if one is interrupted, it
// has only withdrawn its notification.
inline bool isNotifiable(const AbiTable& abi, Sys call) {
  return &abi == &abiTables().front() && callInfo(call).has(Effect::StopNotify);
}

// No such call has a sixth argument. With this in its place, the filter stops the call for ptrace.
inline constexpr std::size_t kMarkedArgument = 5;
inline constexpr std::uint32_t kTraceMark = 0xc4a97ace;

}  // namespace chaperone
