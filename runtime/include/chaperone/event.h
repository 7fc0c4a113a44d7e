#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/stack_frame.h"
#include "chaperone/value.h"

namespace chaperone {

enum class Action : std::uint8_t { Allow, Deny, Kill, Rewrite, Note };

// The place of a rule. As a default argument, here() is the place of the caller.
struct Where {
  std::string_view file;
  int line = 0;

  static constexpr Where here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

// What a readable line shows beyond the usual. JSON Lines always have the times.
struct Display {
  bool time = false;
  bool duration = false;
  bool colour = false;  // on a terminal, unless NO_COLOR is set
};

// What a supervisor has to say. The runtime adds the time, the process and the supervisor's name.
struct Event {
  static constexpr std::size_t kDefaultBufferLimit = 64;

  Action action = Action::Note;
  std::string message;
  Where where;
  bool withCall = false;  // adds the current call, its arguments, its path and any result
  std::size_t bufferLimit = kDefaultBufferLimit;
  std::vector<Field> details;  // further keys for JSON Lines; say in `message` what people need
  std::span<const StackFrame> stack;
  Display display;
};

}  // namespace chaperone
