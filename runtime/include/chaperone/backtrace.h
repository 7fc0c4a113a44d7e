#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chaperone/api.h"
#include "chaperone/rt_ifc.h"
#include "chaperone/stack_frame.h"

namespace chaperone {

class ModuleCache;

// Tells where the thread whose hook is running has come from, innermost frame first. It keeps what
// it has read of programs and libraries, so hold one for the whole tree, in a Shared.
//
// The stack is the program's to write. A walk ends early, without an error, where it is damaged or
// cannot be read.
class CHAPERONE_API Backtracer {
 public:
  static constexpr std::size_t kMostFrames = 64;

  // With function, file and line, as far as symbols and debug files on this machine tell.
  [[nodiscard]] std::vector<StackFrame> trace(RtIfc& runtime, std::size_t mostFrames = kMostFrames);

  // Without names or inlined functions, which is much quicker. They end where a signal handler
  // began, since what it has interrupted did not call it.
  [[nodiscard]] std::vector<StackFrame> places(RtIfc& runtime,
                                               std::size_t mostFrames = kMostFrames);

  // The first of those whose module is not skipped. It goes no further than that.
  using ModuleTest = std::function<bool(const std::string& module)>;
  [[nodiscard]] std::optional<StackFrame> firstPlaceOutside(RtIfc& runtime,
                                                            const ModuleTest& isSkipped);

  // Tells one build of a program or library from another, as an offset in it needs: its build ID,
  // or else a checksum. Empty if it cannot be read.
  [[nodiscard]] static std::string buildOf(const std::string& module);

 private:
  friend class Unwinder;

  ModuleCache& modules();

  std::shared_ptr<ModuleCache> modules_;
};

}  // namespace chaperone
