#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "chaperone/unwinder.h"
#include "runtime/unwind/module_map.h"

namespace chaperone {

// One frame of a paused thread's stack, and the step to the next by call-frame information.
class FrameCursor {
 public:
  FrameCursor(const RtIfc& runtime, ModuleMap& modules) : runtime_(&runtime), modules_(&modules) {}

  // With `isBehindCall`, the program counter is a return address, or follows a system call.
  void start(ThreadRegisters registers, bool isBehindCall);

  Unwinder::Step step();
  Unwinder::Step stepBy(const FrameRule& rule);

  // To a frame that was found in another way.
  void moveTo(ThreadRegisters registers, bool isBehindCall);

  [[nodiscard]] const ThreadRegisters& registers() const { return registers_; }
  [[nodiscard]] bool isBehindCall() const { return isBehindCall_; }
  [[nodiscard]] std::uint64_t stackPointer() const {
    return registers_.values.at(registers_.stackPointer);
  }

  // Of the thread's memory.
  std::optional<std::uint64_t> wordAt(std::uint64_t address);

 private:
  struct Location {
    std::uint64_t number;
    bool isValue;  // otherwise the address of one
  };

  const FrameRule* currentRule();
  std::optional<Location> evaluate(const FrameRule::Expression& expression,
                                   std::uint64_t frameAddress);

  const RtIfc* runtime_;
  ModuleMap* modules_;
  ThreadRegisters registers_;
  bool isBehindCall_ = false;
  std::vector<std::uint64_t> callerValues_;  // kept only to spare each step an allocation
  std::uint64_t windowStart_ = 0;
  std::string window_;  // the memory that was read last
};

}  // namespace chaperone
