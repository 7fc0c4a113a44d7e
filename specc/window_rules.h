#pragma once

#include <array>
#include <string_view>

#include "specc/checker.h"

// Rules for the register windows of a SPARC program. These events are no calls, so they have hooks
// of their own and never meet the patterns, the tables or the filter.

namespace chaperone::specc {

struct WindowEvent {
  std::string_view name;
  std::string_view hook;
};

inline constexpr std::array<WindowEvent, 3> kWindowEvents{{
    {"windowSpill", "onWindowSpill"},
    {"windowFill", "onWindowFill"},
    {"windowFlush", "onWindowFlush"},
}};

// An event's arguments, as C++ that uses the WindowFrame `frame`.
struct WindowArgument {
  std::string_view getter;
  std::string_view setter;  // empty if it cannot be changed
};

inline constexpr std::array<WindowArgument, 4> kWindowArguments{{
    {"frame.returnAddress()", "frame.setReturnAddress"},
    {"frame.framePointer()", "frame.setFramePointer"},
    {"toNumber(frame.address())", ""},
    {"frame.depth()", ""},
}};

const WindowEvent* findWindowEvent(std::string_view name);

// If the rule is `on` a window event, notes that in it and declares its variables.
bool checkWindowPattern(Frame& frame, Rule& rule);

}  // namespace chaperone::specc
