// Buffer, IoVector, SockAddr and Message.

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "chaperone/arguments.h"
#include "runtime/backend/program_memory.h"
#include "runtime/call/argument_data.h"
#include "runtime/call/name_lookup.h"

namespace chaperone {
namespace {

void setLengthArgument(CallState& call, std::size_t index, std::uint64_t count) {
  const ArgInfo& info = call.argInfo(index);
  if (info.length == Length::Argument && info.kind != ArgKind::Message) {
    call.setValue(static_cast<std::size_t>(info.lengthArg), static_cast<std::int64_t>(count));
  }
}

void writeCount(CallState& call, Address into, std::uint64_t count) {
  std::string bytes(sizeof(int), '\0');
  storeInteger(bytes, 0, sizeof(int), count);
  writeBytes(call.tracee(), into, bytes);
}

void replaceData(CallState& call, std::size_t index, std::string_view bytes) {
  ArgState& arg = call.arg(index);
  if (!arg.value.replaced) {
    arg.sizeBeforeSet = dataSize(call, index);
  }
  call.replace(index, arg.value, std::string(bytes));
}

// The program chooses the room, so too little of it is not the supervisor's fault.
ArgumentError noRoom(const CallState& call, std::size_t index, std::size_t size) {
  return {EOVERFLOW, ArgumentError::Blame::Monitor,
          fmt::format("{} bytes do not fit into '{}' of {}", size, call.argInfo(index).name,
                      call.info().name)};
}

}  // namespace

std::size_t Buffer::size() const { return dataSize(state(), index()); }

std::string_view Buffer::get(std::size_t limit) const {
  return std::string_view(loadData(state(), index(), limit).bytes).substr(0, limit);
}

void Buffer::set(std::string_view bytes) {
  CallState& call = state();
  if (call.beginSet(index())) {
    if (info().length == Length::Fixed && bytes.size() != call.elementSize(index())) {
      throw Error(fmt::format("'{}' of {} takes exactly {} bytes", info().name, call.info().name,
                              call.elementSize(index())));
    }
    const std::size_t count = bytes.size() / call.elementSize(index());
    replaceData(call, index(), bytes);
    setLengthArgument(call, index(), count);
    return;
  }
  if (info().length != Length::Unknown && bytes.size() > capacityOf(call, index())) {
    throw noRoom(call, index(), bytes.size());
  }
  const std::string value(bytes);  // `bytes` may be a view of the copy that we drop
  writeBytes(call.tracee(), address(), value);
  Copy& copy = call.arg(index()).value;
  if (copy.locked) {
    call.replace(index(), copy, value);
  } else {
    copy = {};
  }
  if (info().length == Length::Pointer) {
    writeCount(call, call.address(static_cast<std::size_t>(info().lengthArg)), value.size());
  } else if (info().sizedByResult && call.hasResult()) {
    call.setResult(static_cast<std::int64_t>(value.size() / call.elementSize(index())));
  }
}

void Buffer::lockVal(std::size_t size) {
  if (!state().beginLock(index())) {
    return;
  }
  const bool isOpaque = info().length == Length::Unknown;
  if (isOpaque && size == kAll) {
    throw Error(
        fmt::format("lockVal() needs a size for '{}' of {}", info().name, state().info().name));
  }
  loadData(state(), index(), isOpaque ? size : kAll).locked = true;
}

std::size_t IoVector::size() const { return dataSize(state(), index()); }

std::size_t IoVector::capacity() const { return vectorCapacity(state(), index()); }

std::string_view IoVector::get(std::size_t limit) const {
  return std::string_view(loadData(state(), index(), limit).bytes).substr(0, limit);
}

void IoVector::set(std::string_view bytes) {
  CallState& call = state();
  if (call.beginSet(index())) {
    replaceData(call, index(), bytes);
    return;
  }
  std::string_view rest = bytes;
  for (const Extent& extent : extentsOf(call, index())) {
    const std::string_view piece = rest.substr(0, extent.size);
    writeBytes(call.tracee(), extent.address, piece);
    rest.remove_prefix(piece.size());
  }
  if (!rest.empty()) {
    throw noRoom(call, index(), bytes.size());
  }
  if (info().kind == ArgKind::Message && info().length == Length::Argument) {
    writeCount(call, address() + MessageHeader::size(call.raw().wordSize), bytes.size());
  } else if (call.hasResult()) {
    call.setResult(static_cast<std::int64_t>(bytes.size()));
  }
  call.arg(index()).value = {};
}

void IoVector::shorten(std::size_t size) {
  CallState& call = state();
  std::ignore = call.beginSet(index());
  if (call.hasResult()) {
    throw Error("shorten() works only at the entry of a call");
  }
  ArgState& arg = call.arg(index());
  if (size < arg.shortenedTo.value_or(capacity())) {
    arg.shortenedTo = size;
    call.noteChange(index());
  }
}

void IoVector::lockVal() {
  if (state().beginLock(index())) {
    loadData(state(), index(), Buffer::kAll).locked = true;
  }
}

SocketAddress SockAddr::get() const { return SocketAddress(loadPeer(state(), index()).bytes); }

void SockAddr::set(const SocketAddress& value) {
  CallState& call = state();
  if (call.beginSet(index())) {
    call.replace(index(), call.arg(index()).peer, value.bytes());
    setLengthArgument(call, index(), value.bytes().size());
    return;
  }
  const bool isMessage = info().kind == ArgKind::Message;
  const Address into = isMessage ? headerOf(call, index()).name.address : address();
  if (into == Address{}) {
    return;
  }
  // As the kernel does it: cut the address to fit, and report its full length.
  writeBytes(call.tracee(), into,
             std::string_view(value.bytes()).substr(0, capacityOf(call, index())));
  writeCount(call,
             isMessage ? address() + MessageHeader::nameSizeOffset(call.raw().wordSize)
                       : call.address(static_cast<std::size_t>(info().lengthArg)),
             value.bytes().size());
  call.arg(index()).peer = {.bytes = value.bytes(), .loaded = true};
}

void SockAddr::lockVal() {
  if (state().beginLock(index())) {
    loadPeer(state(), index()).locked = true;
    holdEarlierLookup(state(), index());
  }
}

std::string_view Message::control() const { return loadControl(state(), index()).bytes; }

std::vector<ControlKind> Message::controlKinds() const {
  std::vector<ControlKind> kinds;
  for (const ControlMessage& message : readControlMessages(control(), state().raw().wordSize)) {
    kinds.push_back(message.kind);
  }
  return kinds;
}

void Message::lockControl() {
  if (state().beginLock(index())) {
    loadControl(state(), index()).locked = true;
  }
}

void Message::lockVal() {
  peer().lockVal();
  data().lockVal();
  lockControl();
}

}  // namespace chaperone
