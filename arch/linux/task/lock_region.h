#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>

#include "runtime/backend/tracee.h"

namespace chaperone {

// Where a confined tree's region lies in every program: low enough for 32-bit calls, and just above
// what Wine reserves for a Windows program, so that it leaves the largest free range above it.
inline constexpr std::uint64_t kFixedRegionStart = 0x6800'0000;
inline constexpr std::uint64_t kRegionSize = std::uint64_t{8} << 20;

// Memory that the monitor has mapped for writing and a program for reading only. Forked children
// share it, each call with slots of its own.
class LockRegion : public std::enable_shared_from_this<LockRegion> {
 public:
  // Clears and frees its slot when it goes.
  class Lease {
   public:
    Lease(std::shared_ptr<LockRegion> region, std::size_t offset)
        : region_(std::move(region)), offset_(offset) {}
    Lease(const Lease&) = delete;
    Lease(Lease&&) = default;
    Lease& operator=(const Lease&) = delete;
    Lease& operator=(Lease&& other) noexcept {
      std::swap(region_, other.region_);
      std::swap(offset_, other.offset_);
      return *this;
    }
    ~Lease();

    [[nodiscard]] Slot slot() const;

   private:
    std::shared_ptr<LockRegion> region_;
    std::size_t offset_;
  };

  // Takes over our own mapping.
  explicit LockRegion(std::span<char> mapping) : mapping_(mapping) {}
  LockRegion(const LockRegion&) = delete;
  LockRegion(LockRegion&&) = delete;
  LockRegion& operator=(const LockRegion&) = delete;
  LockRegion& operator=(LockRegion&&) = delete;
  ~LockRegion();

  void setProgramAddress(Address address) { programAddress_ = address; }

  // A zero-filled slot. Throws ArgumentError when there is no room.
  Lease lease(std::size_t size);

 private:
  std::span<char> mapping_;
  Address programAddress_{};
  std::map<std::size_t, std::size_t> used_;  // offset to size
};

}  // namespace chaperone
