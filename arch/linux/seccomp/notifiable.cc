#include "arch/linux/seccomp/notifiable.h"

#include <algorithm>
#include <array>

namespace chaperone {
namespace {

// Both kinds are frequent, seldom rewritten, and never wait for a signal. So if one is interrupted,
// it has only withdrawn its notification.
constexpr std::array kProbes{Sys::stat,   Sys::lstat,     Sys::newfstatat, Sys::statx,
                             Sys::access, Sys::faccessat, Sys::faccessat2};
constexpr std::array kMemoryCalls{Sys::brk,     Sys::munmap,          Sys::mremap,
                                  Sys::madvise, Sys::set_robust_list, Sys::exit_group};

}  // namespace

bool isProbe(Sys call) { return std::ranges::find(kProbes, call) != kProbes.end(); }

bool isNotifiable(const AbiTable& abi, Sys call) {
  return &abi == &abiTables().front() &&
         (isProbe(call) || std::ranges::find(kMemoryCalls, call) != kMemoryCalls.end());
}

}  // namespace chaperone
