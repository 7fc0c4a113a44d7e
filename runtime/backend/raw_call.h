#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "chaperone/call_table.h"
#include "chaperone/subscription.h"

namespace chaperone {

// Where one integer field of a structure lies in another ABI and in ours.
struct FieldLayout {
  std::uint16_t offset;
  std::uint8_t size;
  std::uint16_t nativeOffset;
  std::uint8_t nativeSize;
  bool isSigned;
};

struct StructLayout {
  std::uint16_t size;
  std::span<const FieldLayout> fields;
};

// For each argument; null where the layout is ours.
using StructLayouts = std::array<const StructLayout*, kMaxArgs>;

// A call in the table's terms, with nothing read from its pointers yet.
struct RawCall {
  Sys id = Sys::unknown;
  int number = 0;
  std::string_view abi;
  std::uint8_t wordSize = sizeof(void*);
  ArgValues args{};
  StructLayouts layouts{};
};

inline constexpr int kMaxErrno = 4095;

// The errno that a result stands for, or 0.
constexpr int errorIn(std::int64_t result) {
  return result < 0 && result >= -kMaxErrno ? static_cast<int>(-result) : 0;
}

// Cuts a register to the kernel's type and extends it to 64 bits.
constexpr std::int64_t extend(std::uint64_t bits, IntType type, unsigned wordSize) {
  const bool narrow = wordSize == 4;
  if (type == IntType::UShort) {
    return static_cast<std::uint16_t>(bits);
  }
  if (type == IntType::Int || (type == IntType::Long && narrow)) {
    return static_cast<std::int32_t>(bits);
  }
  if (type == IntType::UInt || (type == IntType::ULong && narrow)) {
    return static_cast<std::uint32_t>(bits);
  }
  return static_cast<std::int64_t>(bits);
}

}  // namespace chaperone
