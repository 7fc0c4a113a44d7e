#include "ghost-emu/memory/packed.h"

#include "ghost-emu/memory/byte_order.h"

namespace chaperone::ghost {

Packed& Packed::at(std::size_t offset) {
  position_ = offset;
  if (bytes_.size() < offset) {
    bytes_.resize(offset);
  }
  return *this;
}

std::size_t Packed::claim(std::size_t size) {
  const std::size_t start = (position_ + size - 1) & ~(size - 1);
  at(start + size);
  return start;
}

Packed& Packed::put(std::size_t size, std::uint64_t value) {
  const std::size_t start = claim(size);
  for (std::size_t i = size; i-- > 0; value >>= 8U) {
    bytes_[start + i] = static_cast<char>(value);
  }
  return *this;
}

Packed& Packed::putBytes(std::string_view bytes) {
  const std::size_t start = position_;
  at(start + bytes.size());
  bytes_.replace(start, bytes.size(), bytes);
  return *this;
}

std::uint64_t Packed::take(std::size_t size) {
  const std::size_t start = claim(size);
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < size; ++i) {
    value = value << 8U | static_cast<std::uint8_t>(bytes_[start + i]);
  }
  return value;
}

std::int64_t Packed::takeSigned(std::size_t size) { return signExtend(take(size), size * 8); }

}  // namespace chaperone::ghost
