#pragma once

#include <cstdint>

namespace chaperone::ghost {

// Why the processor stopped. Inside it, the rare paths throw one.
struct Trap {
  enum class Kind : std::uint8_t {
    Interrupt,  // someone called Cpu::interrupt()
    Software,
    IllegalInstruction,
    PrivilegedInstruction,
    Unaligned,
    PageFault,
    BusError,  // a mapped page with nothing behind it
    DivisionByZero,
    FloatingPoint,
    TagOverflow,
  };

  Kind kind = Kind::Interrupt;
  std::uint64_t detail = 0;  // the address, the trap's number, or the IEEE exceptions
};

[[noreturn, gnu::cold]] void raiseTrap(Trap::Kind kind, std::uint64_t detail = 0);

}  // namespace chaperone::ghost
