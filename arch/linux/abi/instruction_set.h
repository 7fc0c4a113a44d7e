#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace chaperone {

// What else differs between processors. Each instruction set's folder defines it.
struct InstructionSet {
  // The mmap(2) flag for an address that every ABI of this machine can pass to the kernel.
  int lowAddressFlag;

  // The bits of a pointer that the kernel drops before it uses the address.
  std::uint64_t tagBits;

  // Every size above 2 MiB that a huge page can have.
  std::span<const std::uint64_t> largePageSizes;

  // The result replaces the first argument, and the kernel forgets the call before a signal's stop.
  // Its own copy of that argument, which filters and restarts use, is out of a tracer's reach.
  bool forgetsCalls;

  // The instruction that makes a call, in 64-bit and in 32-bit code, and where one may start.
  std::string_view wideCall;
  std::string_view narrowCall;
  std::size_t codeAlignment;
};

const InstructionSet& instructionSet();

inline std::uint64_t untagged(std::uint64_t address) { return address & ~instructionSet().tagBits; }

}  // namespace chaperone
