#pragma once

#include <cstdint>

namespace chaperone {

// An address in the supervised program. Its own type, so that it cannot be dereferenced here.
enum class Address : std::uint64_t {};

constexpr std::uint64_t toNumber(Address address) { return static_cast<std::uint64_t>(address); }

constexpr Address operator+(Address address, std::uint64_t bytes) {
  return Address{toNumber(address) + bytes};
}

}  // namespace chaperone
