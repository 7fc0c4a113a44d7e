#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "chaperone/address.h"

namespace chaperone {

// One function's register window on its way to or from the stack, in a program that runs on
// ghost-emu. Valid while the hook runs. See docs/window-events.md.
class WindowFrame {
 public:
  // At a fill, how the frame came to be on the stack.
  enum class Origin : std::uint8_t {
    Spill,  // a spill put it there
    Flush,  // a flush did, and the program is returning to it
    Jump,   // the program chose the address, as longjmp() and setcontext() do
  };

  WindowFrame(const WindowFrame&) = delete;
  WindowFrame(WindowFrame&&) = delete;
  WindowFrame& operator=(const WindowFrame&) = delete;
  WindowFrame& operator=(WindowFrame&&) = delete;

  // A new value goes to the stack at a spill or flush, and to the register at a fill.
  [[nodiscard]] std::uint64_t returnAddress() const { return returnAddress_; }
  void setReturnAddress(std::uint64_t value) { returnAddress_ = value; }
  [[nodiscard]] std::uint64_t framePointer() const { return framePointer_; }
  void setFramePointer(std::uint64_t value) { framePointer_ = value; }

  // Where the window is saved: 16 big-endian words, of which those two are the last.
  [[nodiscard]] Address address() const { return address_; }
  [[nodiscard]] std::size_t wordSize() const { return wordSize_; }

  // The address() of the caller of a frame that has this frame pointer, less the frame pointer.
  [[nodiscard]] std::uint64_t stackBias() const { return stackBias_; }

  // A small number for the thread, which a later thread may get again.
  [[nodiscard]] std::size_t thread() const { return thread_; }

  // How many of the thread's outer frames have been spilled and not yet filled. Spills and their
  // fills nest, also across longjmp(), so both have the same depth.
  [[nodiscard]] std::size_t depth() const { return depth_; }

  [[nodiscard]] Origin origin() const { return origin_; }

  // At a flush: this is the running function's frame, which stays in the registers too.
  [[nodiscard]] virtual bool isRunning() const = 0;

  // At a fill: the address() that the frame has once the return is complete. An unwinder copies
  // a handler's frame over another, fills that one and then moves the stack pointer.
  [[nodiscard]] virtual Address destination() const = 0;

  // An instruction in the function that owns the frame, unless that function has made no call.
  [[nodiscard]] virtual std::uint64_t programCounter() const = 0;

  // "main+0x1c", or the file and offset, or the number. Slow.
  [[nodiscard]] virtual std::string nameOf(std::uint64_t codeAddress) const = 0;

 protected:
  WindowFrame() = default;
  ~WindowFrame() = default;

  std::uint64_t returnAddress_ = 0;
  Address address_{};
  std::uint64_t framePointer_ = 0;
  std::size_t depth_ = 0;
  std::size_t thread_ = 0;
  std::size_t wordSize_ = 0;
  std::uint64_t stackBias_ = 0;
  Origin origin_ = Origin::Spill;
};

}  // namespace chaperone
