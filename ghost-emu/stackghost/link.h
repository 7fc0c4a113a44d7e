#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "chaperone/rt_ifc.h"
#include "chaperone/window_frame.h"

namespace chaperone::stackghost {

// The two words of a frame that lead to its caller.
struct Link {
  std::uint64_t framePointer = 0;
  std::uint64_t returnAddress = 0;

  bool operator==(const Link&) const = default;
};

inline Link linkOf(const WindowFrame& frame) {
  return {frame.framePointer(), frame.returnAddress()};
}

inline void setLink(WindowFrame& frame, const Link& link) {
  frame.setFramePointer(link.framePointer);
  frame.setReturnAddress(link.returnAddress);
}

inline std::uint64_t wordMask(const WindowFrame& frame) {
  return frame.wordSize() == 8 ? UINT64_MAX : UINT32_MAX;
}

// What the stack holds at the frame address `at`, in the program that `frame` belongs to.
inline std::optional<Link> readLink(const RtIfc& runtime, const WindowFrame& frame, Address at) {
  const std::size_t size = frame.wordSize();
  std::array<char, 16> bytes{};
  if (runtime.readMemory(at + (14 * size), {bytes.data(), 2 * size}) != 2 * size) {
    return std::nullopt;
  }
  Link link;
  for (std::size_t i = 0; i < size; ++i) {
    link.framePointer = link.framePointer << 8U | static_cast<std::uint8_t>(bytes[i]);
    link.returnAddress = link.returnAddress << 8U | static_cast<std::uint8_t>(bytes[size + i]);
  }
  return link;
}

}  // namespace chaperone::stackghost
