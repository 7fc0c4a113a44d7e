#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <vector>

#include "chaperone/subscription.h"

namespace chaperone {

using BpfProgram = std::vector<sock_filter>;

// From the code in this range, these calls stop only if they are guarded.
struct StubRights {
  std::uint64_t address = 0;
  std::uint64_t size = 0;  // a power of two, of which the address is a multiple
  Subscription calls;
  Subscription guarded;
};

struct FilterOptions {
  bool refuseUnknown = false;   // ENOSYS for calls that the table lacks
  bool pushDown = true;         // test integer arguments in the kernel; off, stop on number alone
  bool notifies = false;        // see notifiable.h
  bool letsRelaySleep = false;  // a ppoll with the mark in its unused sixth argument never stops
  StubRights stub;
};

inline constexpr std::uint32_t kRelayMark = 0x72656c61;

// A seccomp filter that stops for at least what `stops` matches, on every ABI, and lets the rest
// through. Refused and unknown ABIs get ENOSYS. Conditions that would not fit the kernel's limit
// on length are dropped in favour of a stop.
BpfProgram compileFilter(const Subscription& stops, const FilterOptions& options);

bool hasNotifications(const BpfProgram& filter);

// Puts a ptrace stop in the place of each.
void replaceNotifications(BpfProgram& filter);

}  // namespace chaperone
