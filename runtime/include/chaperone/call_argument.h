#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

#include "chaperone/address.h"

namespace chaperone {

// One argument of RtIfc::makeCall(): an integer, an address in the program, or bytes of ours.
struct CallArgument {
  CallArgument(std::integral auto value) : number(static_cast<std::int64_t>(value)) {}
  CallArgument(Address address) : number(static_cast<std::int64_t>(toNumber(address))) {}

  // The kernel gets a pointer to a copy that ends in a NUL and that nobody can write to.
  template <std::convertible_to<std::string_view> Text>
  CallArgument(const Text& text) : bytes(text) {}

  std::int64_t number = 0;
  std::optional<std::string_view> bytes;
};

}  // namespace chaperone
