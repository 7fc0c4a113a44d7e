#include "loans.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <climits>
#include <string_view>

#include "preload/protocol.h"
#include "program_words.h"

namespace chaperone::shred {
namespace {

constexpr std::uint64_t kPieceSize = 4096;
constexpr std::size_t kFewLoans = 64;

// An allocator may keep its lists at the start of a free block, and its size at the end.
constexpr std::uint64_t kListsSize = 32;
constexpr std::uint64_t kFooterSize = 8;

// In words; see sendmsg(2) and sendmmsg(2).
constexpr std::size_t kVectorInMessage = 2;
constexpr std::size_t kMessageSize = 8;

std::size_t digestOf(const RtIfc& runtime, MemoryRange piece) {
  std::array<char, kPieceSize> bytes{};
  const std::size_t size = runtime.readMemory(Address{piece.begin}, {bytes.data(), piece.size()});
  return std::hash<std::string_view>{}({bytes.data(), size});
}

MemoryRange overlap(MemoryRange one, MemoryRange other) {
  return {std::max(one.begin, other.begin), std::min(one.end, other.end)};
}

}  // namespace

Subscription Loans::lendingCalls() {
  Subscription calls;
  calls.add(Sys::vmsplice);
  calls.add(Sys::sendto, {{3, Compare::NotEqual, 0, MSG_ZEROCOPY}});
  calls.add(Sys::sendmsg, {{2, Compare::NotEqual, 0, MSG_ZEROCOPY}});
  calls.add(Sys::sendmmsg, {{3, Compare::NotEqual, 0, MSG_ZEROCOPY}});
  return calls;
}

void Loans::record(const RtIfc& runtime, const Call& call) {
  const std::uint32_t wordSize = call.abi() == "i386" ? 4 : 8;
  const auto address = static_cast<std::uint64_t>(call.value(1));
  const auto count = call.id() == Sys::sendmsg ? 1 : static_cast<std::uint64_t>(call.value(2));
  if (call.id() == Sys::sendto) {
    lend({address, address + count});
  } else if (call.id() == Sys::vmsplice) {
    recordVector(runtime, address, count, wordSize);
  } else {
    for (std::uint64_t i = 0; i < std::min<std::uint64_t>(count, IOV_MAX); ++i) {
      const std::vector<std::uint64_t> vector = readWords(
          runtime, address + (((i * kMessageSize) + kVectorInMessage) * wordSize), 2, wordSize);
      if (vector.size() == 2) {
        recordVector(runtime, vector[0], vector[1], wordSize);
      }
    }
  }
}

void Loans::recordVector(const RtIfc& runtime, std::uint64_t address, std::uint64_t count,
                         std::uint32_t wordSize) {
  const std::vector<std::uint64_t> words =
      readWords(runtime, address, count <= IOV_MAX ? 2 * count : 0, wordSize);
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
    lend({words[i], words[i] + words[i + 1]});
  }
}

Loans::Table::const_iterator Loans::firstEndingAfter(std::uint64_t address) const {
  const auto next = loans_.upper_bound(address);
  return next != loans_.begin() && std::prev(next)->second.end > address ? std::prev(next) : next;
}

void Loans::lend(MemoryRange range) {
  if (range.empty()) {
    return;
  }
  for (auto old = firstEndingAfter(range.begin); old != loans_.end() && old->first < range.end;) {
    range = {std::min(range.begin, old->first), std::max(range.end, old->second.end)};
    old = loans_.erase(old);
  }
  loans_[range.begin] = {range.end};
  cover(range);
}

// Where there are too many ranges, the two nearest become one.
void Loans::cover(MemoryRange range) {
  std::erase_if(cover_, [&](MemoryRange old) {
    const bool touches = old.begin <= range.end && range.begin <= old.end;
    if (touches) {
      range = {std::min(range.begin, old.begin), std::max(range.end, old.end)};
    }
    return touches;
  });
  cover_.insert(std::ranges::lower_bound(cover_, range.begin, {}, &MemoryRange::begin), range);
  if (cover_.size() > SHRED_LOAN_RANGES) {
    const auto gapBefore = [](auto place) { return place->begin - std::prev(place)->end; };
    auto nearest = cover_.begin() + 1;
    for (auto place = nearest; place != cover_.end(); ++place) {
      nearest = gapBefore(place) < gapBefore(nearest) ? place : nearest;
    }
    std::prev(nearest)->end = nearest->end;
    cover_.erase(nearest);
  }
}

bool Loans::mayBeRead(const RtIfc& runtime, MemoryRange range) const {
  for (auto loan = firstEndingAfter(range.begin); loan != loans_.end() && loan->first < range.end;
       ++loan) {
    const auto& [end, digest] = loan->second;
    if (!digest || *digest == digestOf(runtime, {loan->first, end})) {
      return true;
    }
  }
  return false;
}

void Loans::rememberContents(const RtIfc& runtime, MemoryRange range) {
  while (!range.empty()) {
    const MemoryRange piece{range.begin,
                            std::min(range.end, ((range.begin / kPieceSize) + 1) * kPieceSize)};
    loans_[piece.begin] = {piece.end, digestOf(runtime, piece)};
    range.begin = piece.end;
  }
}

std::vector<MemoryRange> Loans::giveUp(RtIfc& runtime, Notes& notes, MemoryRange range, Kind kind) {
  if (range.empty()) {
    return {};
  }
  const MemoryRange quiet =
      kind == Kind::Block ? MemoryRange{range.begin + kListsSize, range.end - kFooterSize} : range;
  const Table touched(firstEndingAfter(range.begin),
                      Table::const_iterator(loans_.lower_bound(range.end)));
  std::vector<MemoryRange> parts{range};
  for (const auto& [begin, loan] : touched) {
    const MemoryRange whole{begin, loan.end};
    if (loan.digest && *loan.digest != digestOf(runtime, whole)) {
      loans_.erase(begin);
      continue;
    }
    if (!loan.digest) {
      loans_.erase(begin);
      for (const MemoryRange& kept : {MemoryRange{begin, range.begin}, {range.end, loan.end}}) {
        if (!kept.empty()) {
          loans_[kept.begin] = {kept.end};
        }
      }
      rememberContents(runtime, overlap(whole, quiet));
    }
    parts.back().end = begin;
    parts.push_back({loan.end, range.end});
  }
  if (parts.size() > 1) {
    notes.tell(runtime, kNote);
  }
  if (!touched.empty() && loans_.size() <= kFewLoans) {
    cover_.clear();
    for (const auto& [begin, loan] : loans_) {
      cover({begin, loan.end});
    }
  }
  std::erase_if(parts, [](MemoryRange part) { return part.empty(); });
  return parts;
}

std::optional<std::vector<MemoryRange>> Loans::takeNewCover() {
  return cover_ != takenCover_ ? std::optional(takenCover_ = cover_) : std::nullopt;
}

}  // namespace chaperone::shred
