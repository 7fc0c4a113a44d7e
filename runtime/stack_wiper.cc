#include "runtime/stack_wiper.h"

#include <alloca.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace chaperone {
namespace {

constexpr std::chrono::milliseconds kInterval{20};

constexpr std::uintptr_t kOwnFrame = 128;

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

// It calls nothing, or each wipe would leave the stack a page longer for the next.
[[gnu::noinline, gnu::no_sanitize_address]] void wipeDownTo(std::uintptr_t lowest) {
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  const std::uintptr_t size = std::max(here - lowest, kOwnFrame) - kOwnFrame;
  const std::uintptr_t end = reinterpret_cast<std::uintptr_t>(alloca(size)) + size;
  for (std::uintptr_t word = lowest; word + sizeof word <= end; word += sizeof word) {
    *reinterpret_cast<volatile std::uintptr_t*>(word) = 0;
  }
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
  wipeDownTo(lowestUsedPage(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0))));
  notBefore_ = now + kInterval;
  deadline_.reset();
}

}  // namespace chaperone
