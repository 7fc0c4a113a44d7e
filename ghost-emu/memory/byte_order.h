#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace chaperone::ghost {

static_assert(std::endian::native == std::endian::little);

// Converts between the guest's byte order and ours, in either direction.
template <class T>
[[gnu::always_inline]] constexpr T bigEndian(T value) {
  const auto bits = static_cast<std::make_unsigned_t<T>>(value);
  if constexpr (sizeof(T) == 8) {
    return static_cast<T>(__builtin_bswap64(bits));
  } else if constexpr (sizeof(T) == 4) {
    return static_cast<T>(__builtin_bswap32(bits));
  } else if constexpr (sizeof(T) == 2) {
    return static_cast<T>(__builtin_bswap16(bits));
  } else {
    return value;
  }
}

constexpr std::int64_t signExtend(std::uint64_t value, unsigned bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

}  // namespace chaperone::ghost
