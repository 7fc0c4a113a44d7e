#include "arch/linux/recording/recorded_call.h"

#include <cstring>
#include <ranges>

namespace chaperone {

bool RecordedCall::load(std::string_view room, Part part) {
  clear();
  if (room.size() < sizeof head_) {
    return false;
  }
  std::memcpy(&head_, room.data(), sizeof head_);
  const std::size_t size = part == Part::Entry ? head_.entrySize : head_.size;
  if (head_.entrySize < sizeof head_ || size < head_.entrySize || size > room.size() ||
      size > stub::kLargestRecord) {
    return false;
  }
  bytes_ = room.substr(0, size);
  for (std::size_t at = sizeof head_; at < size;) {
    stub::FactHead fact{};
    if (size - at < sizeof fact) {
      return false;
    }
    std::memcpy(&fact, &bytes_[at], sizeof fact);
    const bool isOfExit = at >= head_.entrySize;
    at += sizeof fact;
    if (stub::padded(fact.size) > size - at) {
      return false;
    }
    facts_.push_back(
        {fact.isName != 0, isOfExit, fact.key, std::string_view(bytes_).substr(at, fact.size)});
    at += stub::padded(fact.size);
  }
  return true;
}

void RecordedCall::clear() {
  ::explicit_bzero(bytes_.data(), bytes_.size());
  bytes_.clear();
  facts_.clear();
}

std::string_view RecordedCall::memoryAt(std::uint64_t address, bool atExit) const {
  for (const Fact& fact : std::views::reverse(facts_)) {
    if (!fact.isName && (atExit || !fact.isOfExit) && address - fact.key < fact.bytes.size()) {
      return fact.bytes.substr(address - fact.key);
    }
  }
  return {};
}

std::optional<std::string_view> RecordedCall::nameOf(int fd, bool atExit) const {
  for (const Fact& fact : std::views::reverse(facts_)) {
    if (fact.isName && (atExit || !fact.isOfExit) && static_cast<int>(fact.key) == fd) {
      return fact.bytes;
    }
  }
  return std::nullopt;
}

}  // namespace chaperone
