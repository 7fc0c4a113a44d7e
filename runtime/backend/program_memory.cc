#include "runtime/backend/program_memory.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

namespace chaperone {
namespace {

static_assert(std::endian::native == std::endian::little);

// A read that stays inside one aligned block of this size stays inside one page.
constexpr std::size_t kBlock = 4096;

// The limits of execve(2).
constexpr std::size_t kMaxExecString = 32 * kBlock;
constexpr std::size_t kMaxExecTotal = std::size_t{6} << 20;

// Keeps the last block, since the strings of an argv usually lie side by side.
class BlockReader {
 public:
  explicit BlockReader(Tracee& tracee) : tracee_(&tracee) {}

  std::string_view restOfBlock(Address from) {
    const std::uint64_t at = toNumber(from);
    if (at < start_ || at - start_ >= size_) {
      start_ = at;
      size_ = tracee_->read(from, std::span(block_).first(kBlock - (at % kBlock)));
      if (size_ == 0) {
        throw programFault(EFAULT);
      }
    }
    return std::string_view(block_.data(), size_).substr(at - start_);
  }

  std::string string(Address from, std::size_t limit, int tooLong) {
    std::string text;
    while (text.size() < limit) {
      const std::string_view rest = restOfBlock(from + text.size()).substr(0, limit - text.size());
      const std::size_t end = rest.find('\0');
      text += rest.substr(0, end);
      if (end != std::string_view::npos) {
        return text;
      }
    }
    throw programFault(tooLong);
  }

  std::uint64_t word(Address from, unsigned size) {
    std::string bytes;
    while (bytes.size() < size) {
      bytes += restOfBlock(from + bytes.size()).substr(0, size - bytes.size());
    }
    return loadInteger(bytes, 0, size);
  }

 private:
  Tracee* tracee_;
  std::uint64_t start_ = 0;
  std::size_t size_ = 0;
  std::array<char, kBlock> block_;
};

}  // namespace

ArgumentError programFault(int code) {
  return {code, ArgumentError::Blame::Program, std::strerror(code)};
}

ArgumentError notRecorded() {
  return {ENOSYS, ArgumentError::Blame::Monitor,
          "a supervisor that accepts records has asked for what a record lacks"};
}

ArgumentError tooLarge(std::uint64_t size) {
  return {ENOMEM, ArgumentError::Blame::Monitor,
          fmt::format("an argument of {} bytes is over the limit of {} MiB", size,
                      kMaxValueSize >> 20)};
}

std::string readBytes(Tracee& tracee, Address from, std::size_t size) {
  if (size > kMaxValueSize) {
    throw tooLarge(size);
  }
  std::string bytes(size, '\0');
  if (size != 0 && tracee.read(from, bytes) != size) {
    // A call with a bad pointer is never recorded, unless that is null.
    throw tracee.isRecording() && from != Address{} ? notRecorded() : programFault(EFAULT);
  }
  return bytes;
}

void writeBytes(Tracee& tracee, Address into, std::string_view bytes) {
  if (!bytes.empty() && tracee.write(into, bytes) != bytes.size()) {
    throw programFault(EFAULT);
  }
}

std::string readString(Tracee& tracee, Address from, std::size_t limit, int tooLong) {
  return BlockReader(tracee).string(from, limit, tooLong);
}

std::vector<std::string> readStringArray(Tracee& tracee, Address from, unsigned wordSize) {
  BlockReader pointers(tracee);
  BlockReader texts(tracee);
  std::vector<std::string> strings;
  std::size_t total = 0;
  while (const std::uint64_t next = pointers.word(from + (strings.size() * wordSize), wordSize)) {
    strings.push_back(texts.string(Address{next}, kMaxExecString, E2BIG));
    total += strings.back().size() + 1 + wordSize;
    if (total > kMaxExecTotal) {
      throw programFault(E2BIG);
    }
  }
  return strings;
}

std::uint64_t loadInteger(std::string_view bytes, std::size_t offset, std::size_t size) {
  std::uint64_t value = 0;
  std::memcpy(&value, bytes.data() + offset, size);
  return value;
}

void storeInteger(std::span<char> bytes, std::size_t offset, std::size_t size,
                  std::uint64_t value) {
  std::memcpy(bytes.data() + offset, &value, size);
}

}  // namespace chaperone
