#include "arch/linux/task/lock_region.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

namespace chaperone {
namespace {

constexpr std::size_t kAlignment = 16;

}  // namespace

LockRegion::~LockRegion() { ::munmap(mapping_.data(), mapping_.size()); }

LockRegion::Lease LockRegion::lease(std::size_t size) {
  size = std::max<std::size_t>(size, 1);
  std::size_t offset = 0;
  for (const auto& [start, length] : used_) {
    if (start - offset >= size) {
      break;
    }
    offset = (start + length + kAlignment - 1) / kAlignment * kAlignment;
  }
  if (size > mapping_.size() - offset) {
    throw ArgumentError(ENOMEM, ArgumentError::Blame::Monitor,
                        fmt::format("no room to lock {} bytes; the limit is {} KiB at a time", size,
                                    mapping_.size() >> 10));
  }
  used_.emplace(offset, size);
  Lease lease(shared_from_this(), offset);
  // Another process could have written to the file before it was sealed.
  std::ranges::fill(lease.slot().bytes, '\0');
  return lease;
}

Slot LockRegion::Lease::slot() const {
  return {region_->programAddress_ + offset_,
          region_->mapping_.subspan(offset_, region_->used_.find(offset_)->second)};
}

LockRegion::Lease::~Lease() {
  if (region_) {
    std::ranges::fill(slot().bytes, '\0');
    region_->used_.erase(offset_);
  }
}

}  // namespace chaperone
