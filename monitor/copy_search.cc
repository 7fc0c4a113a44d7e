#include "monitor/copy_search.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace chaperone {
namespace {

// A part must be as long as what an allocator leaves of a freed copy, within these bounds. Shorter
// ones turn up by chance.
constexpr std::size_t kOverwrittenByAllocator = 16;
constexpr std::size_t kLeastPart = 12;
constexpr std::size_t kSurePart = 16;

constexpr std::size_t kProbeSize = sizeof(std::uint64_t);
constexpr std::size_t kMostPlaces = 64;  // of one probe in a secret that repeats itself
constexpr int kFilterBits = 20;

std::uint64_t probeAt(const std::string& bytes, std::size_t offset) {
  std::uint64_t probe = 0;
  std::memcpy(&probe, &bytes[offset], sizeof probe);
  return probe;
}

std::size_t hashOf(std::uint64_t probe) {
  return (probe * 0x9e3779b97f4a7c15U) >> (64 - kFilterBits);
}

// Memory is full of one byte repeated, and of that with a few others at its ends.
bool isTelling(std::string_view part) {
  std::size_t changes = 0;
  for (std::size_t i = 1; i < part.size(); ++i) {
    changes += part[i] != part[i - 1] ? 1 : 0;
  }
  return changes >= kLeastPart / 2;
}

}  // namespace

CopySearch::CopySearch(std::string needle)
    : needle_(std::move(needle)),
      shortestPart_(std::clamp(needle_.size() - std::min(needle_.size(), kOverwrittenByAllocator),
                               kLeastPart, kSurePart)),
      filter_(std::size_t{1} << kFilterBits) {
  for (std::size_t at = 0; needle_.size() > shortestPart_ && at + kProbeSize <= needle_.size();
       ++at) {
    const std::uint64_t probe = probeAt(needle_, at);
    const bool isOneByte = probe == (probe & 0xff) * 0x0101010101010101U;
    if (!isOneByte && places_[probe].size() < kMostPlaces) {
      places_[probe].push_back(at);
      filter_[hashOf(probe)] = true;
    }
  }
}

void CopySearch::feed(std::uint64_t address, std::string_view piece, Copies& copies) {
  if (address != windowStart_ + window_.size()) {
    finish();
    windowStart_ = address;
  }
  window_ += piece;
  owners_[address + piece.size()] = &copies;
  countWhole();

  // A part that is found this far from the end cannot be the start of a whole copy, and one that is
  // found later starts in what we keep.
  const auto beforeEnd = [&](std::size_t size) {
    return window_.size() - std::min(size, window_.size());
  };
  countParts(beforeEnd(2 * needle_.size()), window_.size());
  const std::size_t dropped = std::max(done_, beforeEnd(3 * needle_.size()));
  window_.erase(0, dropped);
  windowStart_ += dropped;
  done_ = 0;
  owners_.erase(owners_.begin(), owners_.upper_bound(windowStart_));
}

void CopySearch::finish() {
  countParts(window_.size(), window_.size());
  window_.clear();
  owners_.clear();
  done_ = 0;
}

Copies& CopySearch::ownerOf(std::size_t end) {
  return *owners_.lower_bound(windowStart_ + end)->second;
}

void CopySearch::countWhole() {
  while (const void* found = ::memmem(window_.data() + done_, window_.size() - done_,
                                      needle_.data(), needle_.size())) {
    const auto start = static_cast<std::size_t>(static_cast<const char*>(found) - window_.data());
    countParts(start, start);
    done_ = start + needle_.size();
    ++ownerOf(done_).whole;
  }
}

// The probes are so close that every part holds one of them.
void CopySearch::countParts(std::size_t probeEnd, std::size_t end) {
  const std::size_t stride = shortestPart_ - kProbeSize + 1;
  for (std::size_t at = done_; !places_.empty() && at < probeEnd && at + kProbeSize <= end;) {
    const std::uint64_t probe = probeAt(window_, at);
    const auto places = filter_[hashOf(probe)] ? places_.find(probe) : places_.end();
    std::size_t start = at;
    std::size_t size = 0;
    for (std::size_t i = 0; places != places_.end() && i < places->second.size(); ++i) {
      const std::size_t place = places->second[i];
      std::size_t before = 0;
      while (before < std::min(place, at - done_) &&
             needle_[place - before - 1] == window_[at - before - 1]) {
        ++before;
      }
      std::size_t after = kProbeSize;
      while (after < std::min(needle_.size() - place, end - at) &&
             needle_[place + after] == window_[at + after]) {
        ++after;
      }
      if (before + after > size) {
        start = at - before;
        size = before + after;
      }
    }
    if (size >= shortestPart_ && isTelling(std::string_view(window_).substr(start, size))) {
      at = done_ = start + size;
      Copies& copies = ownerOf(done_);
      ++copies.partial;
      copies.longestPart = std::max(copies.longestPart, size);
    } else {
      at += stride;
    }
  }
}

}  // namespace chaperone
