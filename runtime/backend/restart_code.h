#pragma once

#include <cstdint>

#include "runtime/backend/raw_call.h"

namespace chaperone {

// The kernel keeps the errors 512 to 516 to itself, and may start the call anew instead of failing
// it. Of a 32-bit program's result it sees only the low half.
constexpr bool readsAsRestartCode(std::int64_t result, unsigned wordSize) {
  const int error = errorIn(extend(static_cast<std::uint64_t>(result), IntType::Long, wordSize));
  return error >= 512 && error <= 516;
}

}  // namespace chaperone
