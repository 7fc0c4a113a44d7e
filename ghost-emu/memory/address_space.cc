#include "ghost-emu/memory/address_space.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <iterator>
#include <utility>

#include "chaperone/errors.h"
#include "ghost-emu/memory/byte_order.h"
#include "ghost-emu/memory/fault_scope.h"

namespace chaperone::ghost {
namespace {

// Far below where the kernel puts our own mappings, so that none lands in a gap that mremap(2)
// leaves for a moment.
constexpr std::uintptr_t kPreferredBase = 0x2000'0000'0000;
constexpr int kReservation = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
constexpr std::uint64_t kLowestAddress = kPageSize;

// Guest code is only ever read.
int hostProtection(int protection) {
  return (protection & PROT_WRITE) | (protection != 0 ? PROT_READ : 0);
}

// The part of a region, or of its continuation, that starts at `start`.
Region partOf(Region region, std::uint64_t start, std::uint64_t end) {
  region.offset += start - region.start;
  region.start = start;
  region.end = end;
  return region;
}

}  // namespace

AddressSpace::AddressSpace(bool is64) : size_(is64 ? kSpaceSize64 : std::uint64_t{1} << 32) {
  if (std::cmp_greater(::getpagesize(), kPageSize)) {
    throw Error("this kernel's pages have " + std::to_string(::getpagesize() >> 10) +
                " KiB, too large to hold SPARC's pages of 8 KiB; use a kernel with 4 KiB pages");
  }
  void* base = ::mmap(reinterpret_cast<void*>(kPreferredBase), size_ + kGuardSize, PROT_NONE,
                      kReservation, -1, 0);
  if (base == MAP_FAILED) {
    throw Error("cannot reserve " + std::to_string(size_ >> 30) +
                " GiB of addresses for the program; raise 'ulimit -v'");
  }
  base_ = static_cast<char*>(base);
}

AddressSpace::~AddressSpace() { ::munmap(base_, size_ + kGuardSize); }

bool AddressSpace::copy(void* into, const void* from, std::size_t length) const {
  FaultScope scope(base_, size_ + kGuardSize);
  if (sigsetjmp(scope.landing, 0) != 0) {
    return false;
  }
  std::memmove(into, from, length);
  return true;
}

bool AddressSpace::read(std::uint64_t from, void* into, std::size_t length) const {
  return length == 0 || (contains(from, length) && copy(into, base_ + from, length));
}

bool AddressSpace::write(std::uint64_t into, const void* from, std::size_t length) const {
  return length == 0 || (contains(into, length) && copy(base_ + into, from, length));
}

std::optional<std::uint32_t> AddressSpace::compareAndSwap(std::uint64_t address,
                                                          std::uint32_t expected,
                                                          std::uint32_t value) const {
  if (address % sizeof value != 0 || !contains(address, sizeof value)) {
    return std::nullopt;
  }
  FaultScope scope(base_, size_ + kGuardSize);
  if (sigsetjmp(scope.landing, 0) != 0) {
    return std::nullopt;
  }
  return bigEndian(__sync_val_compare_and_swap(reinterpret_cast<std::uint32_t*>(base_ + address),
                                               bigEndian(expected), bigEndian(value)));
}

void AddressSpace::reserve(std::uint64_t address, std::uint64_t length, int placement) {
  ::syscall(SYS_mmap, base_ + address, length, PROT_NONE, kReservation | placement, -1, 0L);
}

bool AddressSpace::isFree(std::uint64_t address, std::uint64_t length) const {
  if (address < kLowestAddress || !contains(address, length)) {
    return false;
  }
  const auto after = regions_.lower_bound(address + length);
  return after == regions_.begin() || std::prev(after)->second.end <= address;
}

std::optional<std::uint64_t> AddressSpace::findFree(std::uint64_t length) const {
  // The loader puts the stack and its guard at the very top.
  std::uint64_t ceiling = regions_.empty() ? size_ : regions_.rbegin()->first;
  for (auto above = regions_.end(); above != regions_.begin();) {
    const auto& [start, region] = *--above;
    if (region.end <= ceiling && ceiling - region.end >= length) {
      break;
    }
    ceiling = start;
  }
  if (ceiling < kLowestAddress + length) {
    return std::nullopt;
  }
  return ceiling - length;
}

void AddressSpace::splitAt(std::uint64_t address) {
  const auto after = regions_.lower_bound(address);
  if (after == regions_.begin()) {
    return;
  }
  Region& lower = std::prev(after)->second;
  if (lower.end > address) {
    Region upper = lower;
    upper.start = lower.end = address;
    upper.offset += address - lower.start;
    regions_.emplace(address, std::move(upper));
  }
}

void AddressSpace::erase(std::uint64_t start, std::uint64_t end) {
  splitAt(start);
  splitAt(end);
  for (auto at = regions_.lower_bound(start); at != regions_.end() && at->first < end;) {
    if ((at->second.protection & PROT_EXEC) != 0) {
      announceCode(at->first, at->second.end);
    }
    at = regions_.erase(at);
  }
}

// Neighbours that look alike become one, which keeps the search for a gap short.
void AddressSpace::insert(Region region) {
  erase(region.start, region.end);
  const auto isAlike = [&](const Region& other) {
    return other.protection == region.protection && other.file.empty() && region.file.empty() &&
           !other.isShared && !region.isShared;
  };
  if (const auto upper = regions_.find(region.end);
      upper != regions_.end() && isAlike(upper->second)) {
    region.end = upper->second.end;
    regions_.erase(upper);
  }
  if (const auto after = regions_.lower_bound(region.start); after != regions_.begin()) {
    if (Region& lower = std::prev(after)->second; lower.end == region.start && isAlike(lower)) {
      lower.end = region.end;
      return;
    }
  }
  const std::uint64_t start = region.start;
  regions_.emplace(start, std::move(region));
}

// All of a guest page that holds a file's end can be used, but the host's pages are smaller.
void AddressSpace::completeLastPage(const MapRequest& request, std::uint64_t address,
                                    std::uint64_t length) {
  struct stat status{};
  if (::fstat(request.fd, &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<std::uint64_t>(status.st_size) <= request.offset) {
    return;
  }
  const auto hostPage = static_cast<std::uint64_t>(::getpagesize());
  const std::uint64_t backed = (status.st_size - request.offset + hostPage - 1) & ~(hostPage - 1);
  // A shared mapping must follow the file as it grows.
  if (backed < length && backed != pageUp(backed) && (request.flags & MAP_SHARED) == 0) {
    ::syscall(SYS_mmap, base_ + address + backed, pageUp(backed) - backed,
              hostProtection(request.protection), MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0L);
  }
}

std::int64_t AddressSpace::map(const MapRequest& request) {
  const bool isFixed = request.place != MapRequest::Place::Hint;
  if (request.length == 0 || (isFixed && request.address % kPageSize != 0)) {
    return -EINVAL;
  }
  const std::uint64_t length = pageUp(request.length);
  std::uint64_t address = pageDown(request.address);
  if (request.length > size_ || (isFixed && !contains(address, length))) {
    return -ENOMEM;
  }
  if (isFixed && address < kLowestAddress) {
    return -EPERM;
  }
  const std::scoped_lock lock(mutex_);
  if (request.place != MapRequest::Place::Replace && !isFree(address, length)) {
    const std::optional<std::uint64_t> found = findFree(length);
    if (isFixed || !found) {
      return isFixed ? -EEXIST : -ENOMEM;
    }
    address = *found;
  }
  if (::mmap(base_ + address, length, hostProtection(request.protection), request.flags | MAP_FIXED,
             request.fd, static_cast<off_t>(request.offset)) == MAP_FAILED) {
    const int error = errno;
    reserve(address, length, MAP_FIXED_NOREPLACE);  // a late failure has unmapped the range
    return -error;
  }
  if ((request.flags & MAP_ANONYMOUS) == 0) {
    completeLastPage(request, address, length);
  }
  insert({address, address + length, request.protection, request.file, request.offset,
          (request.flags & MAP_SHARED) != 0});
  return static_cast<std::int64_t>(address);
}

int AddressSpace::unmap(std::uint64_t address, std::uint64_t length) {
  if (address % kPageSize != 0 || length == 0 || !contains(address, length)) {
    return -EINVAL;
  }
  const std::scoped_lock lock(mutex_);
  reserve(address, pageUp(length), MAP_FIXED);
  erase(address, address + pageUp(length));
  return 0;
}

int AddressSpace::protect(std::uint64_t address, std::uint64_t length, int protection) {
  if (address % kPageSize != 0) {
    return -EINVAL;
  }
  const std::scoped_lock lock(mutex_);
  if (!isMapped(address, length)) {
    return -ENOMEM;
  }
  const std::uint64_t end = address + pageUp(length);
  if (::mprotect(base_ + address, end - address, hostProtection(protection)) != 0) {
    return -errno;
  }
  while (address < end) {
    Region part = *regionAt(address);
    part.offset += address - part.start;
    part.start = address;
    address = part.end = std::min(part.end, end);
    part.protection = protection;
    insert(std::move(part));
  }
  return 0;
}

bool AddressSpace::growInPlace(const Region& region, std::uint64_t extra) {
  if (!isFree(region.end, extra)) {
    return false;
  }
  const std::uint64_t length = region.end - region.start;
  ::munmap(base_ + region.end, extra);
  if (::mremap(base_ + region.start, length, length + extra, 0) == MAP_FAILED) {
    reserve(region.end, extra, MAP_FIXED);
    return false;
  }
  insert(partOf(region, region.end, region.end + extra));
  return true;
}

std::int64_t AddressSpace::remap(std::uint64_t address, std::uint64_t length,
                                 std::uint64_t newLength, int flags, std::uint64_t newAddress) {
  const bool isFixed = flags == (MREMAP_MAYMOVE | MREMAP_FIXED);
  if ((flags != 0 && flags != MREMAP_MAYMOVE && !isFixed) || address % kPageSize != 0 ||
      length == 0 || newLength == 0 || newLength > size_) {
    return -EINVAL;
  }
  const std::scoped_lock lock(mutex_);
  if (!isMapped(address, length)) {
    return -EFAULT;
  }
  length = pageUp(length);
  newLength = pageUp(newLength);
  Region old = partOf(*regionAt(address), address, address + length);
  if (isFixed) {
    if (newAddress < kLowestAddress || newAddress % kPageSize != 0 ||
        !contains(newAddress, newLength)) {
      return -EINVAL;
    }
  } else if (newLength <= length) {
    unmap(address + newLength, length - newLength);
    return static_cast<std::int64_t>(address);
  } else if (growInPlace(old, newLength - length)) {
    return static_cast<std::int64_t>(address);
  } else if (const auto found = findFree(newLength); found && flags != 0) {
    newAddress = *found;
  } else {
    return -ENOMEM;
  }
  if (::mremap(base_ + address, length, newLength, MREMAP_MAYMOVE | MREMAP_FIXED,
               base_ + newAddress) == MAP_FAILED) {
    const int error = errno;
    reserve(newAddress, newLength, MAP_FIXED_NOREPLACE);
    return -error;
  }
  unmap(address, length);
  old.start = newAddress;
  old.end = newAddress + newLength;
  insert(std::move(old));
  return static_cast<std::int64_t>(newAddress);
}

std::int64_t AddressSpace::adoptSegment(void* attached, MapRequest request) {
  const std::scoped_lock lock(mutex_);
  if (request.place == MapRequest::Place::Hint && request.length <= size_) {
    const std::optional<std::uint64_t> found = findFree(pageUp(request.length) + kPageSize);
    request.address = found ? *found + (*found % kSegmentAlignment) : 0;
  }
  // This stays in what the host's smaller pages leave of the last one.
  request.flags = kReservation;
  const std::int64_t address = map(request);
  if (address < 0) {
    return address;
  }
  if (::mremap(attached, request.length, request.length, MREMAP_MAYMOVE | MREMAP_FIXED,
               base_ + address) == MAP_FAILED) {
    const int error = errno;
    unmap(address, request.length);
    return -error;
  }
  Region& region = regions_.at(address);
  region.isShared = region.isSegment = true;
  return address;
}

int AddressSpace::unmapSegment(std::uint64_t address) {
  const std::scoped_lock lock(mutex_);
  int result = -EINVAL;
  for (const Region& region : regions()) {
    if (region.isSegment && region.start - region.offset == address) {
      result = unmap(region.start, region.end - region.start);
    }
  }
  return result;
}

bool AddressSpace::isMapped(std::uint64_t address, std::uint64_t length) const {
  if (!contains(address, length)) {
    return false;
  }
  for (const std::uint64_t end = address + length; address < end;) {
    const std::optional<Region> region = regionAt(address);
    if (!region) {
      return false;
    }
    address = region->end;
  }
  return true;
}

std::optional<Region> AddressSpace::regionAt(std::uint64_t address) const {
  const std::scoped_lock lock(mutex_);
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin() || std::prev(after)->second.end <= address) {
    return std::nullopt;
  }
  return std::prev(after)->second;
}

std::vector<Region> AddressSpace::regions() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Region> all;
  all.reserve(regions_.size());
  for (const auto& [start, region] : regions_) {
    all.push_back(region);
  }
  return all;
}

void AddressSpace::watch(CodeWatcher& watcher) {
  const std::scoped_lock lock(mutex_);
  watchers_.push_back(&watcher);
}

void AddressSpace::forget(CodeWatcher& watcher) {
  const std::scoped_lock lock(mutex_);
  std::erase(watchers_, &watcher);
}

void AddressSpace::announceCode(std::uint64_t start, std::uint64_t end) {
  const std::scoped_lock lock(mutex_);
  for (CodeWatcher* watcher : watchers_) {
    watcher->codeChanged(start, end);
  }
}

}  // namespace chaperone::ghost
