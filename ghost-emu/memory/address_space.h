#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace chaperone::ghost {

inline constexpr std::uint64_t kPageSize = 8192;
inline constexpr std::uint64_t kSpaceSize64 = std::uint64_t{1} << 38;

inline constexpr std::uint64_t kSegmentAlignment = 16384;  // SHMLBA

constexpr std::uint64_t pageDown(std::uint64_t address) { return address & ~(kPageSize - 1); }
constexpr std::uint64_t pageUp(std::uint64_t address) { return pageDown(address + kPageSize - 1); }

// Told, from any thread, that the instructions in a range may have changed.
class CodeWatcher {
 public:
  virtual void codeChanged(std::uint64_t start, std::uint64_t end) = 0;

 protected:
  ~CodeWatcher() = default;
};

struct Region {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  int protection = 0;
  std::string file;  // known only for code and shared memory
  std::uint64_t offset = 0;
  bool isShared = false;
  bool isSegment = false;  // of System V
};

struct MapRequest {
  enum class Place : std::uint8_t { Hint, Replace, NoReplace };

  std::uint64_t address = 0;
  std::uint64_t length = 0;
  int protection = 0;
  int flags = 0;  // the host's, without those that choose the place
  Place place = Place::Replace;
  int fd = -1;
  std::uint64_t offset = 0;
  std::string file;
};

// The guest's memory: one reserved range of ours, in which guest address 0 is base(). Every guest
// address is checked against size(), so the emulator's own memory has no guest address.
class AddressSpace {
 public:
  // Never mapped, so that an access which starts inside the range cannot end outside it.
  static constexpr std::uint64_t kGuardSize = 1 << 16;

  explicit AddressSpace(bool is64);  // throws Error
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace(AddressSpace&&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;
  AddressSpace& operator=(AddressSpace&&) = delete;
  ~AddressSpace();

  [[nodiscard]] bool is64() const { return size_ == kSpaceSize64; }
  [[nodiscard]] std::size_t wordSize() const { return is64() ? 8 : 4; }
  [[nodiscard]] std::uint64_t wordMask() const { return is64() ? UINT64_MAX : UINT32_MAX; }
  [[nodiscard]] char* base() const { return base_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool contains(std::uint64_t address, std::uint64_t length) const {
    return address <= size_ && length <= size_ - address;
  }

  // False where the guest itself would fault.
  [[nodiscard]] bool read(std::uint64_t from, void* into, std::size_t length) const;
  [[nodiscard]] bool write(std::uint64_t into, const void* from, std::size_t length) const;

  // Returns the value that the 32-bit word had, or nothing where the guest would fault.
  [[nodiscard]] std::optional<std::uint32_t> compareAndSwap(std::uint64_t address,
                                                            std::uint32_t expected,
                                                            std::uint32_t value) const;

  // Like the system calls, but a failure is -errno.
  std::int64_t map(const MapRequest& request);
  int unmap(std::uint64_t address, std::uint64_t length);
  int protect(std::uint64_t address, std::uint64_t length, int protection);
  std::int64_t remap(std::uint64_t address, std::uint64_t length, std::uint64_t newLength,
                     int flags, std::uint64_t newAddress);

  // Moves a System V segment from where the host has attached it, and detaches it.
  std::int64_t adoptSegment(void* attached, MapRequest request);
  int unmapSegment(std::uint64_t address);

  [[nodiscard]] bool isMapped(std::uint64_t address, std::uint64_t length) const;
  [[nodiscard]] std::optional<Region> regionAt(std::uint64_t address) const;
  [[nodiscard]] std::vector<Region> regions() const;

  void watch(CodeWatcher& watcher);
  void forget(CodeWatcher& watcher);
  void announceCode(std::uint64_t start, std::uint64_t end);

  // To be held over fork(2).
  [[nodiscard]] std::recursive_mutex& mutex() const { return mutex_; }
  void keepOnly(CodeWatcher& watcher) { watchers_.assign(1, &watcher); }

 private:
  [[nodiscard]] bool copy(void* into, const void* from, std::size_t length) const;
  [[nodiscard]] bool isFree(std::uint64_t address, std::uint64_t length) const;
  [[nodiscard]] std::optional<std::uint64_t> findFree(std::uint64_t length) const;
  [[nodiscard]] bool growInPlace(const Region& region, std::uint64_t extra);
  void reserve(std::uint64_t address, std::uint64_t length, int placement);
  void completeLastPage(const MapRequest& request, std::uint64_t address, std::uint64_t length);
  void splitAt(std::uint64_t address);
  void erase(std::uint64_t start, std::uint64_t end);
  void insert(Region region);

  std::uint64_t size_;
  char* base_ = nullptr;
  mutable std::recursive_mutex mutex_;
  std::map<std::uint64_t, Region> regions_;  // by start
  std::vector<CodeWatcher*> watchers_;
};

}  // namespace chaperone::ghost
