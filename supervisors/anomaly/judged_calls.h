#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "chaperone/rt_ifc.h"
#include "chaperone/subscription.h"

// The calls that can do harm, and what of their arguments a model keeps.

namespace anomaly {

struct Argument {
  enum class Kind : std::uint8_t { Path, Address, Exact };

  const char* use;  // a word of the model's
  Kind kind;
  std::string text;
  bool isMadeUp = false;  // a path that the call insists on making
};

chaperone::Subscription judgedCalls();

// The same for all calls that do one job.
std::string nameOf(const chaperone::CallInfo& call);

// Nothing if the call turns out to be none of those. With `locks`, the kernel uses what was read.
std::optional<std::vector<Argument>> argumentsOf(const chaperone::RtIfc& runtime,
                                                 const chaperone::Call& call, bool locks);

}  // namespace anomaly
