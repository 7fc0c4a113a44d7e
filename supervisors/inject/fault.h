#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "chaperone/call.h"
#include "chaperone/setup.h"

namespace inject {

// What happens to a call that is hit.
struct Fault {
  static Fault fromParameters(const chaperone::Setup& setup);

  // At most one of these three.
  int error = 0;
  std::optional<std::int64_t> result;
  std::optional<std::int64_t> mostBytes;

  std::int64_t delayMicroseconds = 0;
  int signal = 0;
};

// The argument that says how many bytes a call is to read or write, if it does that.
std::optional<std::size_t> findLength(const chaperone::CallInfo& call);

// False if the call asks for no more than that anyway.
bool shorten(const chaperone::Call& call, std::int64_t mostBytes);

}  // namespace inject
