#include "runtime/stack_wiper.h"

#include <alloca.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace chaperone {
namespace {

constexpr std::chrono::milliseconds kInterval{20};

// What the call of explicit_bzero(3) itself may need.
constexpr std::uintptr_t kReserve = 256;

// The stack's mapping ends where mincore(2) starts to fail. Its untouched pages are left that way.
std::uintptr_t lowestUsedPage(std::uintptr_t inside) {
  const auto pageSize = static_cast<std::uintptr_t>(::getpagesize());
  std::uintptr_t lowest = inside / pageSize * pageSize;
  unsigned char state = 0;
  for (std::uintptr_t page = lowest - pageSize;
       ::mincore(reinterpret_cast<void*>(page), pageSize, &state) == 0; page -= pageSize) {
    lowest = (state & 1) != 0 ? page : lowest;
  }
  return lowest;
}

[[gnu::noinline, gnu::no_sanitize_address]] void wipeBelowCaller() {
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  const std::uintptr_t size = std::max(here - lowestUsedPage(here), kReserve) - kReserve;
  ::explicit_bzero(alloca(size), size);
}

}  // namespace

void StackWiper::wipeIfDue() {
  if (std::ranges::none_of(catalog_->blueprints(),
                           [](const auto& blueprint) { return blueprint->memory().any(); })) {
    return;
  }
  const Clock::time_point now = Clock::now();
  if (now < notBefore_) {
    deadline_ = notBefore_;
    return;
  }
  wipeBelowCaller();
  notBefore_ = now + kInterval;
  deadline_.reset();
}

}  // namespace chaperone
