#pragma once

// Values in a program's memory.

#include <cstdint>
#include <optional>
#include <vector>

#include "chaperone/inspector.h"
#include "chaperone/rt_ifc.h"

namespace chaperone::shred {

template <class T>
std::optional<T> readValue(const RtIfc& runtime, std::uint64_t address) {
  T value{};
  const std::size_t size =
      runtime.readMemory(Address{address}, {reinterpret_cast<char*>(&value), sizeof value});
  return size == sizeof value ? std::optional(value) : std::nullopt;
}

template <class T>
void writeValue(RtIfc& runtime, std::uint64_t address, const T& value) {
  runtime.writeMemory(Address{address}, {reinterpret_cast<const char*>(&value), sizeof value});
}

// As many of `count` as can be read.
std::vector<std::uint64_t> readWords(const RtIfc& runtime, std::uint64_t address, std::size_t count,
                                     std::uint32_t wordSize);

// The addresses that the kernel has put above the main thread's first stack pointer.
struct StartVectors {
  std::vector<std::uint64_t> environment;
  std::uint64_t randomBytes = 0;  // AT_RANDOM
};

StartVectors readStartVectors(const RtIfc& runtime, Inspector& process, std::uint32_t wordSize);

}  // namespace chaperone::shred
