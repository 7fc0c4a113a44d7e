#include "runtime/call/argument_data.h"

#include <algorithm>
#include <cerrno>
#include <climits>

#include "chaperone/arguments.h"
#include "runtime/backend/program_memory.h"

namespace chaperone {
namespace {

constexpr std::size_t kMaxString = std::size_t{128} << 10;
constexpr std::uint64_t kMaxSocketAddress = 128;  // struct sockaddr_storage
constexpr std::uint64_t kMaxExtensibleStruct = 4096;
constexpr std::uint64_t kMaxTransfer = INT_MAX;

Address lengthAddress(const CallState& call, std::size_t index) {
  return call.address(static_cast<std::size_t>(call.argInfo(index).lengthArg));
}

std::uint64_t readCount(CallState& call, Address from) {
  return loadInteger(readBytes(call.tracee(), from, sizeof(int)), 0, sizeof(int));
}

// The length that the program states, or that the kernel has since put in its place.
std::uint64_t currentLength(CallState& call, std::size_t index) {
  const ArgInfo& info = call.argInfo(index);
  if (call.isAbsent(index)) {
    return 0;
  }
  if (info.kind == ArgKind::Message) {
    return headerOf(call, index).name.size;
  }
  switch (info.length) {
    case Length::Fixed:
      return call.elementSize(index);
    case Length::Argument:
      return call.statedSize(index);
    case Length::Pointer:
      return readCount(call, lengthAddress(call, index));
    case Length::Unknown:
      break;
  }
  return 0;
}

std::uint64_t filledLength(CallState& call, std::size_t index) {
  return call.isUnfilled(index) ? 0 : std::min(currentLength(call, index), capacityOf(call, index));
}

// How many bytes an output vector has received.
std::uint64_t received(CallState& call, std::size_t index) {
  const ArgInfo& info = call.argInfo(index);
  if (info.kind == ArgKind::Message && info.length == Length::Argument && call.result() > 0) {
    return readCount(call, call.address(index) + MessageHeader::size(call.raw().wordSize));
  }
  return static_cast<std::uint64_t>(call.result());
}

Copy& fill(Copy& copy, std::string bytes) {
  copy.bytes = std::move(bytes);
  copy.loaded = true;
  return copy;
}

}  // namespace

const MessageHeader& headerOf(CallState& call, std::size_t index) {
  std::optional<MessageHeader>& header = call.arg(index).header;
  if (!header) {
    header = call.isAbsent(index)
                 ? MessageHeader{}
                 : MessageHeader::read(call.tracee(), call.address(index), call.raw().wordSize);
  }
  return *header;
}

const std::vector<Extent>& extentsOf(CallState& call, std::size_t index) {
  std::optional<std::vector<Extent>>& extents = call.arg(index).extents;
  if (!extents) {
    const Extent array = call.argInfo(index).kind == ArgKind::Message
                             ? headerOf(call, index).vector
                             : Extent{call.address(index), call.statedSize(index)};
    extents = readExtents(call.tracee(), array, call.raw().wordSize);
  }
  return *extents;
}

std::uint64_t capacityOf(CallState& call, std::size_t index) {
  const ArgInfo& info = call.argInfo(index);
  if (info.length != Length::Pointer && info.kind != ArgKind::Message) {
    return currentLength(call, index);
  }
  std::optional<std::uint64_t>& capacity = call.arg(index).capacity;
  if (!capacity) {
    capacity = currentLength(call, index);
  }
  return *capacity;
}

std::uint64_t vectorCapacity(CallState& call, std::size_t index) {
  std::uint64_t total = 0;
  for (const Extent& extent : extentsOf(call, index)) {
    total = std::min(total + extent.size, kMaxTransfer);
  }
  return total;
}

std::uint64_t dataSize(CallState& call, std::size_t index) {
  const ArgInfo& info = call.argInfo(index);
  if (const Copy& copy = call.arg(index).value; copy.replaced) {
    return copy.bytes.size();
  }
  if (call.isUnfilled(index)) {
    return 0;
  }
  if (info.kind == ArgKind::Buffer) {
    const std::uint64_t size = filledLength(call, index);
    return info.sizedByResult && call.hasResult() && call.error() == 0
               ? std::min(size, static_cast<std::uint64_t>(call.result()) * call.elementSize(index))
               : size;
  }
  const std::uint64_t total = vectorCapacity(call, index);
  return info.direction == Direction::Out ? std::min(total, received(call, index)) : total;
}

Copy& loadString(CallState& call, std::size_t index) {
  Copy& copy = call.arg(index).value;
  if (copy.loaded || call.isAbsent(index)) {
    return copy;
  }
  const bool isPath = call.argInfo(index).kind == ArgKind::Path;
  return fill(copy, readString(call.tracee(), call.address(index), isPath ? PATH_MAX : kMaxString,
                               isPath ? ENAMETOOLONG : EINVAL));
}

Copy& loadData(CallState& call, std::size_t index, std::uint64_t limit) {
  const ArgInfo& info = call.argInfo(index);
  Copy& copy = call.arg(index).value;
  if (copy.replaced || call.isAbsent(index) || call.isUnfilled(index)) {
    return copy;
  }
  const bool isOpaque = info.kind == ArgKind::Buffer && info.length == Length::Unknown;
  if (isOpaque && limit == Buffer::kAll) {
    return copy;
  }
  // What was read before stays, so a supervisor never sees a byte change.
  const std::uint64_t wanted = isOpaque ? limit : std::min(limit, dataSize(call, index));
  const std::vector<Extent> single{{call.address(index), wanted}};
  std::uint64_t start = 0;
  for (const Extent& extent : info.kind == ArgKind::Buffer ? single : extentsOf(call, index)) {
    const std::uint64_t have = copy.bytes.size();
    if (have >= wanted) {
      break;
    }
    if (have < start + extent.size) {
      if (wanted > kMaxValueSize) {
        throw tooLarge(wanted);
      }
      copy.bytes += readBytes(call.tracee(), extent.address + (have - start),
                              std::min(start + extent.size, wanted) - have);
    }
    start += extent.size;
  }
  copy.loaded = true;
  return copy;
}

Copy& loadPeer(CallState& call, std::size_t index) {
  const ArgInfo& info = call.argInfo(index);
  Copy& copy = call.arg(index).peer;
  if (copy.loaded) {
    return copy;
  }
  const bool isMessage = info.kind == ArgKind::Message;
  const std::uint64_t size = filledLength(call, index);
  // sendmsg(2) cuts a long address, and the other calls refuse it.
  if (info.direction == Direction::In && size > (isMessage ? kMaxTransfer : kMaxSocketAddress)) {
    throw programFault(EINVAL);
  }
  const Address from = isMessage ? headerOf(call, index).name.address : call.address(index);
  return fill(copy, readBytes(call.tracee(), from, std::min(size, kMaxSocketAddress)));
}

Copy& loadControl(CallState& call, std::size_t index) {
  Copy& copy = call.arg(index).control;
  if (copy.loaded || call.isUnfilled(index)) {
    return copy;
  }
  const Extent control = headerOf(call, index).control;
  return fill(copy, readBytes(call.tracee(), control.address, control.size));
}

Copy& loadStruct(CallState& call, std::size_t index) {
  Copy& copy = call.arg(index).value;
  if (copy.loaded || call.isAbsent(index) || call.isUnfilled(index)) {
    return copy;
  }
  const bool isExtensible =
      call.argInfo(index).length == Length::Argument && call.raw().layouts.at(index) == nullptr;
  const std::uint64_t size = isExtensible ? call.statedSize(index) : call.elementSize(index);
  if (size > kMaxExtensibleStruct) {
    throw programFault(E2BIG);
  }
  return fill(copy, readBytes(call.tracee(), call.address(index), size));
}

}  // namespace chaperone
