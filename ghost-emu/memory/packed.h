#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace chaperone::ghost {

// A structure in the guest's form, built or taken apart one member after another. Members are
// big-endian and aligned to their size. What lies past the end reads as zero.
class Packed {
 public:
  explicit Packed(std::size_t wordSize, std::string bytes = {})
      : wordSize_(wordSize), bytes_(std::move(bytes)) {}

  Packed& put(std::size_t size, std::uint64_t value);
  Packed& putWord(std::uint64_t value) { return put(wordSize_, value); }
  Packed& putBytes(std::string_view bytes);

  std::uint64_t take(std::size_t size);
  std::int64_t takeSigned(std::size_t size);
  std::uint64_t takeWord() { return take(wordSize_); }

  // Moves to an offset, and grows to it.
  Packed& at(std::size_t offset);

  [[nodiscard]] std::size_t position() const { return position_; }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::size_t claim(std::size_t size);

  std::size_t wordSize_;
  std::string bytes_;
  std::size_t position_ = 0;
};

}  // namespace chaperone::ghost
