#pragma once

#include "gcc.h"

// All that differs between x86-64 and AArch64. The compiler's own headers say which it is.

namespace clear_frames {

bool isSupported();

// The bytes below the stack pointer at the current function's entry that it may have used.
HOST_WIDE_INT frameSize();

// Whether it holds integers, floats or vectors.
bool isDataRegister(unsigned number);

struct Code {
  std::string text;
  std::vector<unsigned> clobbered;
};

// Clears `size` bytes below the stack pointer. It may use the registers in `spare`.
Code clearBelow(HOST_WIDE_INT size, const HARD_REG_SET& spare);

// An asm statement that clears from its first operand up to its second, or else up to the stack
// pointer. It changes both, which are aligned to 16 bytes.
struct RangeCode {
  std::string text;
  const char* startConstraint;
  const char* endConstraint;
  const char* clobbered;  // besides memory and the flags; or null
};
RangeCode clearRange(bool endsAtStackPointer);

}  // namespace clear_frames
