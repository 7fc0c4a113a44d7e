#include "runtime/call/staging.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "chaperone/arguments.h"
#include "runtime/backend/program_memory.h"
#include "runtime/call/argument_data.h"

namespace chaperone {
namespace {

// The argument that holds the data, in every call that writes or sends.
constexpr std::size_t kDataArg = 1;

// The slot is zero-filled, so the bytes end in a NUL and any `room` beyond them is harmless.
Address stageBytes(CallState& call, std::string_view bytes, std::uint64_t room = 0) {
  if (room > kMaxValueSize) {
    throw tooLarge(room);
  }
  const Slot slot = call.tracee().stage(std::max<std::uint64_t>(bytes.size() + 1, room));
  bytes.copy(slot.bytes.data(), bytes.size());
  return slot.address;
}

Extent stageExtent(CallState& call, const Copy& copy) {
  return {stageBytes(call, copy.bytes), copy.bytes.size()};
}

const std::string* substituteOf(const ArgState& arg) {
  return arg.resolution && !arg.resolution->substitute.empty() ? &arg.resolution->substitute
                                                               : nullptr;
}

Extent stagePeer(CallState& call, std::size_t index, std::uint64_t room) {
  const std::string* name = substituteOf(call.arg(index));
  if (name == nullptr) {
    const std::string& bytes = loadPeer(call, index).bytes;
    return {stageBytes(call, bytes, room), std::max<std::uint64_t>(bytes.size(), room)};
  }
  if (name->size() > sizeof(sockaddr_un::sun_path)) {
    throw programFault(ENAMETOOLONG);
  }
  const std::string bytes = loadPeer(call, index).bytes.substr(0, sizeof(sa_family_t)) + *name;
  return {stageBytes(call, bytes), bytes.size()};
}

// A vector of our one copy of the data, or else of the program's own buffers.
Extent stageVector(CallState& call, std::size_t index) {
  const ArgState& arg = call.arg(index);
  const std::vector<Extent> parts =
      arg.value.isStaged() ? std::vector{stageExtent(call, loadData(call, index, Buffer::kAll))}
                           : extentsOf(call, index);
  std::uint64_t left = arg.shortenedTo.value_or(UINT64_MAX);
  std::string vector;
  for (const Extent& part : parts) {
    const std::uint64_t size = std::min(part.size, left);
    vector += encodeExtent({part.address, size}, call.raw().wordSize);
    left -= size;
  }
  return {stageBytes(call, vector), parts.size()};
}

void setVectorOfMessage(CallState& call, Extent vector) {
  const unsigned wordSize = call.raw().wordSize;
  writeBytes(call.tracee(), call.address(kDataArg) + MessageHeader::vectorOffset(wordSize),
             encodeExtent(vector, wordSize));
}

Address stageStrings(CallState& call, const std::vector<std::string>& strings) {
  const unsigned wordSize = call.raw().wordSize;
  std::size_t next = (strings.size() + 1) * wordSize;
  std::size_t total = next;
  for (const std::string& text : strings) {
    total += text.size() + 1;
  }
  const Slot slot = call.tracee().stage(total);
  for (std::size_t i = 0; i < strings.size(); ++i) {
    storeInteger(slot.bytes, i * wordSize, wordSize, toNumber(slot.address + next));
    next += strings[i].copy(&slot.bytes[next], strings[i].size()) + 1;
  }
  return slot.address;
}

Address stageMessage(CallState& call, std::size_t index) {
  const ArgState& arg = call.arg(index);
  MessageHeader header = headerOf(call, index);
  // The kernel writes to the header of what it receives, so that must stay the program's own.
  if (call.argInfo(index).direction == Direction::Out) {
    setVectorOfMessage(call, stageVector(call, index));
    call.notes().ownVector = header.vector;
    return call.address(index);
  }
  if (arg.peer.isStaged()) {
    header.name = arg.peer.bytes.empty() ? Extent{} : stagePeer(call, index, 0);
  }
  if (arg.value.isStaged() || arg.shortenedTo) {
    header.vector = stageVector(call, index);
  }
  if (arg.control.isStaged() && !arg.control.bytes.empty()) {
    header.control = stageExtent(call, arg.control);
  }
  return stageBytes(call, header.encode(call.raw().wordSize));
}

Address stageArgument(CallState& call, std::size_t index, RawCall& staged) {
  const ArgInfo& info = call.argInfo(index);
  const std::uint64_t room = info.length == Length::Argument ? call.statedSize(index) : 0;
  switch (info.kind) {
    case ArgKind::Buffer:
      return stageBytes(call, loadData(call, index, Buffer::kAll).bytes, room);
    case ArgKind::SockAddr: {
      const Extent peer = stagePeer(call, index, room);
      if (substituteOf(call.arg(index)) != nullptr) {
        staged.args.at(static_cast<std::size_t>(info.lengthArg)) =
            static_cast<std::int64_t>(peer.size);
      }
      return peer.address;
    }
    case ArgKind::Struct:
      return stageBytes(call, loadStruct(call, index).bytes, room);
    case ArgKind::StringArray:
      return stageStrings(call, call.arg(index).strings);
    case ArgKind::Message:
      return stageMessage(call, index);
    case ArgKind::IoVector: {
      const Extent vector = stageVector(call, index);
      staged.args.at(static_cast<std::size_t>(info.lengthArg)) =
          static_cast<std::int64_t>(vector.size);
      return vector.address;
    }
    default:
      const std::string* name = substituteOf(call.arg(index));
      return stageBytes(call, name != nullptr ? *name : call.arg(index).value.bytes);
  }
}

// The kernel writes into the vector of sendmmsg(2), so that cannot be read-only.
bool sendsOneOfMany(CallState& call) {
  return call.raw().id == Sys::sendmmsg && call.arg(kDataArg).isStaged() &&
         !call.isAbsent(kDataArg);
}

void storeSentBytes(CallState& call, Address message, std::int64_t size) {
  std::string count(sizeof(int), '\0');
  storeInteger(count, 0, sizeof(int), static_cast<std::uint64_t>(size));
  writeBytes(call.tracee(), message + MessageHeader::size(call.raw().wordSize), count);
}

std::uint64_t sizeOfData(CallState& call, const MessageHeader& header) {
  std::uint64_t size = 0;
  for (const Extent& part : readExtents(call.tracee(), header.vector, call.raw().wordSize)) {
    size += part.size;
  }
  return size;
}

// A verdict on a first message with no address and no control data, whose bytes nobody has locked,
// holds for each further one of that kind. They go out as long as that needs no wait. Returns how
// many have been sent in all.
std::int64_t sendFurtherMessages(CallState& call, std::int64_t lastResult) {
  constexpr std::int64_t kMostMessages = 1024;  // UIO_MAXIOV
  const ArgState& arg = call.arg(kDataArg);
  const unsigned wordSize = call.raw().wordSize;
  const ArgValues& args = call.raw().args;
  std::int64_t sent = 1;
  if (arg.value.isStaged() || arg.shortenedTo || arg.peer.replaced || !arg.peer.bytes.empty() ||
      !arg.control.bytes.empty()) {
    return sent;
  }
  try {
    MessageHeader header = MessageHeader::read(call.tracee(), call.address(kDataArg), wordSize);
    for (; sent < std::min(args[2], kMostMessages) &&
           std::cmp_equal(lastResult, sizeOfData(call, header));
         ++sent) {
      const Address place = call.address(kDataArg) + (static_cast<std::uint64_t>(sent) *
                                                      (MessageHeader::size(wordSize) + wordSize));
      header = MessageHeader::read(call.tracee(), place, wordSize);
      if (header.name.size != 0 || header.control.size != 0) {
        break;
      }
      const std::string copy = header.encode(wordSize);
      const auto flags = static_cast<std::uint64_t>(args[3]) | (header.flags & MSG_EOR) |
                         MSG_DONTWAIT | MSG_NOSIGNAL;
      lastResult =
          call.tracee().makeCall(Sys::sendmsg, std::array<CallArgument, 3>{args[0], copy, flags});
      if (lastResult < 0) {
        break;
      }
      storeSentBytes(call, place, lastResult);
    }
  } catch (const ArgumentError&) {
    return sent;  // the program's next call starts at that message, and gets the error
  }
  return sent;
}

bool writesReplacedData(CallState& call) {
  switch (call.raw().id) {
    case Sys::write:
    case Sys::pwrite64:
    case Sys::writev:
    case Sys::pwritev:
    case Sys::pwritev2:
    case Sys::sendto:
    case Sys::sendmsg:
    case Sys::sendmmsg:
      return call.arg(kDataArg).value.replaced;
    default:
      return false;
  }
}

}  // namespace

RawCall stageArguments(CallState& call) {
  RawCall staged = call.raw();
  // The pipe would keep the slot's pages after the call, and see them cleared.
  if (staged.id == Sys::vmsplice && call.arg(kDataArg).value.isStaged()) {
    throw ArgumentError(ENOSYS, ArgumentError::Blame::Monitor,
                        "the data of vmsplice cannot be locked or replaced");
  }
  for (std::size_t i = 0; i < call.info().args.size(); ++i) {
    if (call.argInfo(i).kind != ArgKind::Integer && call.arg(i).isStaged() && !call.isAbsent(i)) {
      staged.args.at(i) = static_cast<std::int64_t>(toNumber(stageArgument(call, i, staged)));
    }
  }
  if (sendsOneOfMany(call)) {
    staged.id = Sys::sendmsg;
    staged.args = {staged.args[0], staged.args[kDataArg], staged.args[3]};
  }
  return staged;
}

bool needsResultMending(CallState& call) {
  return sendsOneOfMany(call) || writesReplacedData(call) || call.notes().ownVector;
}

std::int64_t mendResult(CallState& call, std::int64_t result) {
  if (const std::optional<Extent> own = call.notes().ownVector) {
    try {
      setVectorOfMessage(call, *own);
    } catch (const ArgumentError& error) {
      return -error.code();
    }
  }
  if (result < 0) {
    return result;
  }
  if (writesReplacedData(call)) {
    // The program counts its own bytes, and must never hear of more than it gave.
    const ArgState& data = call.arg(kDataArg);
    const auto own = static_cast<std::int64_t>(data.sizeBeforeSet);
    result = std::cmp_equal(result, data.value.bytes.size()) ? own : std::min(result, own);
  }
  if (sendsOneOfMany(call)) {
    try {
      storeSentBytes(call, call.address(kDataArg), result);
    } catch (const ArgumentError& error) {
      return -error.code();
    }
    return sendFurtherMessages(call, result);
  }
  return result;
}

}  // namespace chaperone
