#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// What the monitor and the recording stub agree on; see docs/architecture.md. The stub is built
// with no library, so there are only plain types here.

namespace chaperone::stub {

// Each page that we add to a program lies in the second MiB of some GiB. So a filter can tell a
// call that may touch one by its address alone.
inline constexpr std::uint64_t kZoneSpacing = std::uint64_t{1} << 30;
inline constexpr std::uint64_t kZoneOffset = std::uint64_t{1} << 20;
inline constexpr std::uint64_t kZoneSize = kZoneOffset;

// Where libraries may be put, so no program counts on it being free and every sanitizer allows it.
inline constexpr std::uint64_t kCodeAddress = 0x7ef0'0000'0000 + kZoneOffset;
inline constexpr std::uint64_t kPage = 4096;
inline constexpr std::uint64_t kCodeSize = 2 * kPage;
inline constexpr std::uint64_t kPlansAddress = kCodeAddress + kCodeSize;

// Its first word is set if the ring is this process's own. A fork wipes it.
inline constexpr std::uint64_t kOwnPageAddress = kPlansAddress + (2 * kPage);
inline constexpr std::uint64_t kRingAddress = kOwnPageAddress + kPage;

// A call that needs more stops instead.
inline constexpr std::size_t kLongestName = 1024;
inline constexpr std::size_t kMostData = std::size_t{32} << 10;

enum class Take : std::uint8_t {
  Nothing,
  Descriptor,  // what it leads to
  Result,      // likewise
  Path,        // and the working directory, if it starts there; `other` is its descriptor
  Text,
  Fixed,    // `size` bytes
  Counted,  // as many bytes as `other` says, up to `size`
  Filled,   // likewise, and no more than the result says
};

// One thing that the stub copies into a record.
struct Capture {
  Take take = Take::Nothing;
  std::uint8_t arg = 0;
  std::int8_t other = -1;
  bool needsSuccess = false;
  std::uint32_t size = 0;

  // A Path may be empty if this argument has one of the bits of `size`.
  std::int8_t flagsArg = -1;
};

struct Plan {
  std::uint32_t number = 0;
  bool hasRequest = false;  // it is only for calls whose second argument is `request`
  std::uint32_t request = 0;
  std::array<Capture, 4> before{};
  std::array<Capture, 2> after{};
};

struct Plans {
  std::array<std::uint8_t, 512> first{};  // by number; 0 for none
  std::array<Plan, 88> plans{};           // those of one number lie side by side

  [[nodiscard]] const Plan* find(std::uint64_t number, std::uint64_t second) const {
    for (std::size_t i = number < first.size() ? first[number] : 0;
         i != 0 && i < plans.size() && plans[i].number == number; ++i) {
      if (!plans[i].hasRequest || plans[i].request == static_cast<std::uint32_t>(second)) {
        return &plans[i];
      }
    }
    return nullptr;
  }
};

// Facts follow it: first those of the entry, then those of the exit.
struct RecordHead {
  std::uint32_t entrySize;
  std::uint32_t size;
  std::uint64_t number;
  std::array<std::uint64_t, 6> args;
  std::int64_t result;
  std::int64_t start;  // nanoseconds of CLOCK_MONOTONIC
  std::int64_t end;
};

// Its bytes follow it, padded to a whole word.
struct FactHead {
  std::uint32_t isName;
  std::uint32_t size;
  std::uint64_t key;  // an address; of a name, a descriptor or AT_FDCWD
};

constexpr std::size_t padded(std::size_t size) { return (size + 7) / 8 * 8; }

// No plan takes more than one buffer.
inline constexpr std::size_t kLargestRecord = kMostData + (8 * kLongestName);
inline constexpr std::size_t kCapacity = std::size_t{512} << 10;

enum class Stage : std::uint32_t { Preparing, Calling, Returned };

// Both sides map it. The program can write anything here, so the monitor trusts nothing in it.
struct Ring {
  // The monitor's.
  std::uint32_t isOpen;
  std::uint64_t tail;  // bytes taken out so far
  std::uint64_t procLength;
  std::array<char, 32> proc;               // "/proc/PID/"
  std::array<char, kLongestName> logName;  // calls on it stop, to keep its lines in order

  // The stub's.
  alignas(64) std::uint64_t head;  // bytes put in so far
  alignas(64) std::uint32_t isBusy;
  Stage stage;
  std::uint64_t begun;  // the head when this call began
  std::int64_t result;
  std::array<std::uint64_t, 20> registers;  // the program's, in the order of ptrace(2)
  alignas(64) std::array<char, 1024> stack;

  // A record starts at its count of bytes modulo the capacity, and is never split.
  alignas(64) std::array<char, kCapacity + kLargestRecord> records;
};

inline constexpr std::uint64_t kRingSize = (sizeof(Ring) + kPage - 1) / kPage * kPage;

static_assert(kPlansAddress + sizeof(Plans) <= kOwnPageAddress);
static_assert(kRingAddress + kRingSize <= kCodeAddress + kZoneSize);

}  // namespace chaperone::stub
