#include "statistics.h"

#include <array>
#include <cstdio>

#include "chaperone/rt_ifc.h"

namespace chaperone::shred {
namespace {

double secondsIn(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

std::string inMilliseconds(Clock::duration time) {
  std::array<char, 32> text{};
  std::ignore = std::snprintf(text.data(), text.size(), "%.1f ms", secondsIn(time) * 1000);
  return text.data();
}

}  // namespace

Event Statistics::describe() const {
  return {.message = fillIn(
              "cleared {} bytes of heap, {} of stack and {} of pages; skipped a stack "
              "{} times; longest wait for a sweep {}, longest pause {}",
              {toText(heapBytes), toText(stackBytes), toText(pageBytes), toText(stacksSkipped),
               inMilliseconds(longestWait), inMilliseconds(longestPause)}),
          .details = {{"heap_bytes", unsignedValue(heapBytes)},
                      {"stack_bytes", unsignedValue(stackBytes)},
                      {"page_bytes", unsignedValue(pageBytes)},
                      {"stacks_skipped", unsignedValue(stacksSkipped)},
                      {"longest_wait", decimalValue(secondsIn(longestWait))},
                      {"longest_pause", decimalValue(secondsIn(longestPause))}}};
}

}  // namespace chaperone::shred
