#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>

#include "rules.h"

namespace confine {

// How a denial's message is phrased.
enum class Phrasing : std::uint8_t {
  Prohibition,  // completes "the command ...", as in "may not read FILE"
  Statement,    // a sentence about something else, as in "process 7 is outside the sandbox"
};

struct Denial {
  int error = EACCES;
  std::string message;
  Phrasing phrasing = Phrasing::Prohibition;
  std::optional<Rule> remedy;  // the narrowest rule that would allow it, if any can
  bool isHarmless = false;     // programs try this as a matter of course, and do without
  bool isNew = false;          // the call creates the file
  bool isExclusive = false;    // and insists on that, as for a temporary name
  std::string spelling;        // of the name, by the program
};

}  // namespace confine
