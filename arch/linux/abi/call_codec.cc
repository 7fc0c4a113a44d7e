#include "arch/linux/abi/call_codec.h"

#include <algorithm>
#include <span>
#include <vector>

namespace chaperone {
namespace {

constexpr std::uint64_t kLow32 = 0xffffffff;
constexpr std::uint64_t kNoId16 = 0xffff;

// For each number, the position of the first row that has this number or a higher one.
using RowIndex = std::vector<std::uint16_t>;

std::vector<RowIndex> indexRows() {
  std::vector<RowIndex> indexes;
  for (const AbiTable& abi : abiTables()) {
    RowIndex& index = indexes.emplace_back();
    for (std::size_t row = 0; row < abi.calls.size(); ++row) {
      index.resize(static_cast<std::size_t>(abi.calls[row].number) + 1,
                   static_cast<std::uint16_t>(row));
    }
  }
  return indexes;
}

std::span<const AbiCall> rowsFrom(const AbiTable& abi, int number) {
  static const std::vector<RowIndex> kIndexes = indexRows();
  const auto position = static_cast<std::size_t>(number);
  const std::span<const AbiTable> tables = abiTables();
  for (std::size_t table = 0; table < tables.size(); ++table) {
    if (tables[table].auditArch == abi.auditArch && position < kIndexes[table].size()) {
      return tables[table].calls.subspan(kIndexes[table][position]);
    }
  }
  return {};
}

// How many of the call's arguments this row cannot carry in full.
std::ptrdiff_t narrowSlots(const AbiCall& row) {
  const auto slots = std::span(row.slots).first(callInfo(row.id).args.size());
  return std::ranges::count_if(slots, [](const ArgSlot& slot) {
    return slot.word == kNoArg || slot.id16 || (slot.oneWord && slot.shift == 0);
  });
}

std::size_t at(std::int8_t word) { return static_cast<std::uint8_t>(word); }

std::int64_t decodeSlot(const ArgSlot& slot, IntType type, unsigned wordSize,
                        const CallWords& words) {
  if (slot.word == kNoArg) {
    return extend(static_cast<std::uint64_t>(slot.constant), type, wordSize);
  }
  const std::uint64_t word = words[at(slot.word)];
  if (slot.id16) {
    const std::uint64_t id = word & kNoId16;
    return extend(id == kNoId16 ? ~std::uint64_t{0} : id, type, wordSize);
  }
  if (slot.highWord != kNoArg) {
    return static_cast<std::int64_t>(((words[at(slot.highWord)] << 32) | (word & kLow32))
                                     << slot.shift);
  }
  const auto value = static_cast<std::uint64_t>(extend(word, wordType(slot, type), wordSize));
  return static_cast<std::int64_t>(value << slot.shift);
}

// (uid_t) -1 is usually written -1, but decodes as 0xffffffff.
std::int64_t asDecoded(std::int64_t value, IntType type, unsigned wordSize) {
  const std::int64_t allOnes = extend(~std::uint64_t{0}, type, wordSize);
  const bool isNegativeTwin = allOnes > 0 && value < 0 && ~value <= allOnes / 2;
  return isNegativeTwin ? value & allOnes : value;
}

}  // namespace

const AbiTable* findAbi(std::uint32_t auditArch) {
  const std::span<const AbiTable> tables = abiTables();
  const auto found = std::ranges::find(tables, auditArch, &AbiTable::auditArch);
  return found == tables.end() ? nullptr : &*found;
}

const AbiCall* findAbiCall(const AbiTable& abi, int number, std::uint64_t firstRegister) {
  for (const AbiCall& row : rowsFrom(abi, number)) {
    if (row.number != number) {
      break;
    }
    if ((firstRegister & row.selectorMask) == row.selector) {
      return &row;
    }
  }
  return nullptr;
}

const AbiCall* findDirectCall(const AbiTable& abi, Sys id) {
  const AbiCall* best = nullptr;
  for (const AbiCall& row : abi.calls) {
    if (row.id == id && row.selectorMask == 0 && row.blockRegister == kNoArg &&
        (best == nullptr || narrowSlots(row) <= narrowSlots(*best))) {
      best = &row;
    }
  }
  return best;
}

IntType wordType(const ArgSlot& slot, IntType declared) {
  if (slot.shift != 0) {
    return IntType::ULong;  // a count of units has no sign; see mmap2(2)
  }
  if (declared == IntType::Int64) {
    return IntType::Long;
  }
  return declared == IntType::UInt64 ? IntType::ULong : declared;
}

RawCall decodeCall(const AbiTable& abi, const AbiCall* row, int number, const CallWords& words) {
  RawCall call{.number = number, .abi = abi.name, .wordSize = abi.wordSize};
  if (row == nullptr) {
    for (std::size_t index = 0; index < kMaxArgs; ++index) {
      call.args[index] = extend(words[index], IntType::ULong, abi.wordSize);
    }
    return call;
  }
  call.id = row->id;
  call.layouts = abi.layouts[row->layouts];
  const std::span<const ArgInfo> args = callInfo(row->id).args;
  for (std::size_t index = 0; index < args.size(); ++index) {
    call.args[index] = decodeSlot(row->slots[index], args[index].type, abi.wordSize, words);
  }
  return call;
}

bool encodeArgument(const AbiTable& abi, const AbiCall& row, std::size_t index, std::int64_t value,
                    CallWords& words) {
  const std::span<const ArgInfo> args = callInfo(row.id).args;
  if (index >= args.size()) {
    return false;
  }
  const ArgSlot& slot = row.slots[index];
  const IntType type = args[index].type;
  const std::int64_t wanted = asDecoded(value, type, abi.wordSize);

  CallWords changed = words;
  const std::uint64_t bits = static_cast<std::uint64_t>(wanted) >> slot.shift;
  if (slot.word != kNoArg) {
    const std::uint64_t wordMask = abi.wordSize == 4 ? kLow32 : ~std::uint64_t{0};
    changed[at(slot.word)] = bits & (slot.id16 ? kNoId16 : wordMask);
  }
  if (slot.highWord != kNoArg) {
    changed[at(slot.highWord)] = bits >> 32;
  }
  if (decodeSlot(slot, type, abi.wordSize, changed) != wanted) {
    return false;
  }
  words = changed;
  return true;
}

}  // namespace chaperone
