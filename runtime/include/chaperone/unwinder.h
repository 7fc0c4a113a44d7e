#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "chaperone/api.h"
#include "chaperone/backtrace.h"
#include "chaperone/inspector.h"

namespace chaperone {

// Steps through the frames of one process's paused threads, by call-frame information alone. Unlike
// a backtrace it never guesses: frame pointers lead from a coroutine into the frame that made it.
//
// It is valid while the hook runs, and throws what the Inspector throws.
class CHAPERONE_API Unwinder {
 public:
  enum class Step : std::uint8_t {
    Call,      // to the caller
    Signal,    // to the code that a signal had interrupted, perhaps on another stack
    NoTables,  // no step: this code has no call-frame information
    End,       // no step: there is no caller, or it cannot be found
  };

  // `files` keeps what is read from one hook to the next.
  Unwinder(Backtracer& files, const RtIfc& runtime, Inspector& process);
  Unwinder(const Unwinder&) = delete;
  Unwinder(Unwinder&&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  Unwinder& operator=(Unwinder&&) = delete;
  ~Unwinder();

  // Begins at a thread's innermost frame. step() and registers() need this first.
  void start(ThreadRegisters registers);
  Step step();

  // In the current frame. Those that a function need not save are not to be trusted.
  [[nodiscard]] const ThreadRegisters& registers() const;

  // Whether there is code at this address that has a frame, unlike a function's first instruction.
  [[nodiscard]] bool isInsideFunction(std::uint64_t address, const ThreadRegisters& thread);

  // The path of the file whose code is at this address; empty if there is none.
  [[nodiscard]] std::string fileAt(std::uint64_t address);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace chaperone
