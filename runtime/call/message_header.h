#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "chaperone/arguments.h"
#include "runtime/backend/tracee.h"

// `struct iovec`, `struct cmsghdr` and `struct msghdr`, for either word size.

namespace chaperone {

struct Extent {
  Address address{};
  std::uint64_t size = 0;
};

std::vector<Extent> readExtents(Tracee& tracee, Extent array, unsigned wordSize);
std::string encodeExtent(Extent extent, unsigned wordSize);

struct ControlMessage {
  ControlKind kind;
  std::string_view data;
};

std::vector<ControlMessage> readControlMessages(std::string_view control, unsigned wordSize);

struct MessageHeader {
  Extent name;
  Extent vector;  // its size counts elements
  Extent control;
  std::uint64_t flags = 0;

  static MessageHeader read(Tracee& tracee, Address from, unsigned wordSize);
  [[nodiscard]] std::string encode(unsigned wordSize) const;

  static std::size_t nameSizeOffset(unsigned wordSize) { return wordSize; }
  static std::size_t vectorOffset(unsigned wordSize) { return std::size_t{2} * wordSize; }

  // In a `struct mmsghdr`, the count of bytes transferred follows the header.
  static std::size_t size(unsigned wordSize) { return std::size_t{7} * wordSize; }
};

}  // namespace chaperone
