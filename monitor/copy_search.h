#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace chaperone {

struct Copies {
  std::uint64_t whole = 0;
  std::uint64_t partial = 0;
  std::size_t longestPart = 0;
};

// Counts a secret's copies, and the long runs of its bytes between them. None overlaps another.
class CopySearch {
 public:
  explicit CopySearch(std::string needle);

  // Pieces arrive in order, and may or may not touch. A copy is added to the `copies` of the piece
  // that it ends in, perhaps as late as finish().
  void feed(std::uint64_t address, std::string_view piece, Copies& copies);
  void finish();

 private:
  void countWhole();
  void countParts(std::size_t probeEnd, std::size_t end);
  Copies& ownerOf(std::size_t end);

  std::string needle_;
  std::size_t shortestPart_;
  std::unordered_map<std::uint64_t, std::vector<std::size_t>> places_;  // of each eight bytes
  std::vector<bool> filter_;                                            // of their hashes

  std::string window_;
  std::uint64_t windowStart_ = 0;
  std::size_t done_ = 0;                     // all of the window before this has been counted
  std::map<std::uint64_t, Copies*> owners_;  // by the end of their pieces
};

}  // namespace chaperone
