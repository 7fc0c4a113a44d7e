#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "chaperone/inspector.h"
#include "chaperone/rt_ifc.h"

namespace chaperone::shred {

// Searches one program for buffers from which it could jump into what looks like dead stack. This
// is for the jumps that the preloaded library cannot announce. A stale buffer counts too.
class SavedContexts {
 public:
  struct Query {
    MemoryRange stack;
    MemoryRange dead;  // its lower part
    std::uint32_t wordSize = 0;
    std::function<bool(std::uint64_t)> isInsideFunction;
    bool jumpsAreAnnounced = false;  // then only __builtin_setjmp's are looked for, in static data
  };

  // The lowest stack pointer in `dead` that one of them holds.
  std::optional<std::uint64_t> findLowest(const RtIfc& runtime, Inspector& process,
                                          const Query& query);

 private:
  const std::vector<MemoryRange>& staticData(const RtIfc& runtime, Inspector& process);
  std::uint64_t pointerGuard(const RtIfc& runtime, Inspector& process, std::uint32_t wordSize);

  std::optional<std::vector<MemoryRange>> staticData_;
  std::optional<std::uint64_t> pointerGuard_;
};

}  // namespace chaperone::shred
