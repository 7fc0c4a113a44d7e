#include "runtime/call/message_header.h"

#include <array>
#include <cerrno>

#include "runtime/backend/program_memory.h"

namespace chaperone {
namespace {

constexpr std::uint64_t kMaxExtents = 1024;  // IOV_MAX

std::string encodeWords(std::span<const std::uint64_t> words, unsigned wordSize) {
  std::string bytes(words.size() * wordSize, '\0');
  for (std::size_t i = 0; i < words.size(); ++i) {
    storeInteger(bytes, i * wordSize, wordSize, words[i]);
  }
  return bytes;
}

Extent extentAt(std::string_view bytes, std::size_t word, unsigned wordSize) {
  return {Address{loadInteger(bytes, word * wordSize, wordSize)},
          loadInteger(bytes, (word + 1) * wordSize, wordSize)};
}

}  // namespace

std::vector<Extent> readExtents(Tracee& tracee, Extent array, unsigned wordSize) {
  if (array.size > kMaxExtents) {
    throw programFault(EINVAL);
  }
  const std::string bytes = readBytes(tracee, array.address, array.size * 2 * wordSize);
  std::vector<Extent> extents;
  for (std::size_t i = 0; i < array.size; ++i) {
    extents.push_back(extentAt(bytes, 2 * i, wordSize));
    if (extend(extents.back().size, IntType::Long, wordSize) < 0) {
      throw programFault(EINVAL);
    }
  }
  return extents;
}

std::string encodeExtent(Extent extent, unsigned wordSize) {
  return encodeWords(std::array{toNumber(extent.address), extent.size}, wordSize);
}

std::vector<ControlMessage> readControlMessages(std::string_view control, unsigned wordSize) {
  const std::size_t headerSize = wordSize + (2 * sizeof(int));
  const auto intAt = [&](std::size_t at) {
    return static_cast<int>(loadInteger(control, at, sizeof(int)));
  };
  std::vector<ControlMessage> messages;
  for (std::size_t at = 0; at + headerSize <= control.size();) {
    messages.push_back({{intAt(at + wordSize), intAt(at + wordSize + sizeof(int))}});
    const std::uint64_t length = loadInteger(control, at, wordSize);
    if (length < headerSize || length > control.size()) {
      break;  // and the kernel refuses them all
    }
    messages.back().data = control.substr(at + headerSize, length - headerSize);
    at += (length + wordSize - 1) / wordSize * wordSize;
  }
  return messages;
}

MessageHeader MessageHeader::read(Tracee& tracee, Address from, unsigned wordSize) {
  const std::string bytes = readBytes(tracee, from, size(wordSize));
  MessageHeader header{.name = extentAt(bytes, 0, wordSize),
                       .vector = extentAt(bytes, 2, wordSize),
                       .control = extentAt(bytes, 4, wordSize),
                       .flags = loadInteger(bytes, std::size_t{6} * wordSize, sizeof(int))};
  // msg_namelen is an int, and what follows it is padding.
  header.name.size = header.name.address == Address{} ? 0 : header.name.size & UINT32_MAX;
  return header;
}

std::string MessageHeader::encode(unsigned wordSize) const {
  return encodeWords(std::array{toNumber(name.address), name.size, toNumber(vector.address),
                                vector.size, toNumber(control.address), control.size, flags},
                     wordSize);
}

}  // namespace chaperone
