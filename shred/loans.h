#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "chaperone/inspector.h"
#include "chaperone/supervisor.h"
#include "notes.h"

namespace chaperone::shred {

// The bytes of one process that the kernel may read after the call that named them has returned.
//
// Nothing tells when a loan ends: a pipe may pass its pages on. So we never make the first change
// to lent bytes. Once the program has given them up and then changed them itself, they are ours.
class Loans {
 public:
  static constexpr const char* kNote =
      "memory that this program gave to vmsplice or a zero-copy send is not cleared when it is "
      "dropped, since the kernel may still be reading it";

  static Subscription lendingCalls();
  void record(const RtIfc& runtime, const Call& call);

  [[nodiscard]] bool mayBeRead(const RtIfc& runtime, MemoryRange range) const;

  // The program is done with a range. Returns the parts that may be cleared.
  enum class Kind : std::uint8_t { Block, Stack };
  std::vector<MemoryRange> giveUp(RtIfc& runtime, Notes& notes, MemoryRange range, Kind kind);

  // A few ranges that hold all the loans, if they have changed since the last time.
  std::optional<std::vector<MemoryRange>> takeNewCover();

 private:
  struct Loan {
    std::uint64_t end = 0;
    std::optional<std::size_t> digest;  // of its bytes when they were given up
  };
  using Table = std::map<std::uint64_t, Loan>;

  void recordVector(const RtIfc& runtime, std::uint64_t address, std::uint64_t count,
                    std::uint32_t wordSize);
  void lend(MemoryRange range);
  void cover(MemoryRange range);
  void rememberContents(const RtIfc& runtime, MemoryRange range);
  [[nodiscard]] Table::const_iterator firstEndingAfter(std::uint64_t address) const;

  Table loans_;  // by their first address; they do not overlap
  std::vector<MemoryRange> cover_;
  std::vector<MemoryRange> takenCover_;
};

}  // namespace chaperone::shred
