#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstdint>
#include <span>

namespace chaperone {

// What the kernel would answer for `call` under one seccomp filter. A program that the kernel
// would not accept gives SECCOMP_RET_KILL_PROCESS.
std::uint32_t runFilter(std::span<const sock_filter> program, const seccomp_data& call);

}  // namespace chaperone
