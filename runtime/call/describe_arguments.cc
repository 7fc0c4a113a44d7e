#include <fcntl.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "chaperone/call.h"
#include "chaperone/constants.h"
#include "runtime/call/describe_struct.h"

namespace chaperone {
namespace {

Value describeInteger(const Integer& argument) {
  const ArgInfo& info = argument.info();
  const std::int64_t number = argument.get();
  const auto bits = static_cast<std::uint64_t>(number);
  if (info.meaning == IntMeaning::DirDescriptor && number == AT_FDCWD) {
    return symbolValue("AT_FDCWD");
  }
  if (info.meaning == IntMeaning::Address) {
    return bits == 0 ? Value{} : addressValue(bits);
  }
  if (info.meaning == IntMeaning::Mode) {
    return modeValue(bits);
  }
  if (info.meaning == IntMeaning::Constant && info.constants != nullptr) {
    if (auto names = nameConstants(*info.constants, number)) {
      return symbolValue(std::move(*names));
    }
  }
  const bool isSigned =
      info.type == IntType::Int || info.type == IntType::Long || info.type == IntType::Int64;
  return isSigned || info.meaning == IntMeaning::Descriptor ? signedValue(number)
                                                            : unsignedValue(bits);
}

template <class Bytes>
Value describeBytes(const Bytes& argument, std::size_t limit) {
  const std::string_view bytes = argument.get(limit);
  return textValue(std::string(bytes), bytes.size() < argument.size());
}

Value describeSocketAddress(const SockAddr& argument) {
  const SocketAddress address = argument.get();
  return address.bytes().empty() ? Value{} : textValue(address.text());
}

Value describeMessage(const Message& message, std::size_t limit) {
  return {.kind = Value::Kind::Object,
          .fields = {{"peer", describeSocketAddress(message.peer())},
                     {"data", describeBytes(message.data(), limit)},
                     {"control_size", unsignedValue(message.control().size())}}};
}

Value describeStrings(const StringArray& argument) {
  const std::vector<std::string>& strings = argument.get();
  if (argument.info().name == "envp") {  // an environment holds secrets, and logs get shared
    return {.kind = Value::Kind::Object, .fields = {{"count", unsignedValue(strings.size())}}};
  }
  Value list{.kind = Value::Kind::List};
  for (const std::string& text : strings) {
    list.fields.push_back({"", textValue(text)});
  }
  return list;
}

// Until the kernel fills an output, it holds leftovers of the program's.
bool hasFilledOutputs(const Call& call) {
  if (!call.hasResult()) {
    return false;
  }
  switch (call.id()) {
    case Sys::nanosleep:
    case Sys::clock_nanosleep:
      return call.error() == EINTR;  // nanosleep(2): the time left
    case Sys::wait4:
      return call.result().get() > 0;  // wait(2): with WNOHANG, 0 means that no child was ready
    default:
      return call.error() == 0;
  }
}

// Nothing where the address is all that can be said.
std::optional<Value> describeTarget(const Call& call, std::size_t index, std::size_t limit) {
  const ArgInfo& info = call.info().args[index];
  const bool isOutput = info.direction == Direction::Out ||
                        (info.direction == Direction::InOut && info.kind == ArgKind::Message);
  if (isOutput && !hasFilledOutputs(call)) {
    return std::nullopt;
  }
  switch (info.kind) {
    case ArgKind::CharPtr:
      return textValue(call.arg<CharPtr>(index).get());
    case ArgKind::Path:
      return textValue(call.arg<Path>(index).get());
    case ArgKind::Buffer:
      if (info.length == Length::Unknown) {
        break;
      }
      return describeBytes(call.arg<Buffer>(index), limit);
    case ArgKind::IoVector:
      return describeBytes(call.arg<IoVector>(index), limit);
    case ArgKind::SockAddr:
      return describeSocketAddress(call.arg<SockAddr>(index));
    case ArgKind::Message:
      return describeMessage(call.arg<Message>(index), limit);
    case ArgKind::StringArray:
      return describeStrings(call.arg<StringArray>(index));
    case ArgKind::Struct:
      return describeStruct(call.arg<AnyStruct>(index));
    case ArgKind::Integer:
      break;
  }
  return std::nullopt;
}

Address addressOf(const Call& call, std::size_t index) {
  switch (call.info().args[index].kind) {
    case ArgKind::CharPtr:
      return call.arg<CharPtr>(index).address();
    case ArgKind::Path:
      return call.arg<Path>(index).address();
    case ArgKind::Buffer:
      return call.arg<Buffer>(index).address();
    case ArgKind::IoVector:
      return call.arg<IoVector>(index).address();
    case ArgKind::SockAddr:
      return call.arg<SockAddr>(index).address();
    case ArgKind::Message:
      return call.arg<Message>(index).address();
    case ArgKind::StringArray:
      return call.arg<StringArray>(index).address();
    default:
      return call.arg<AnyStruct>(index).address();
  }
}

Value describePointer(const Call& call, std::size_t index, std::size_t limit) {
  const Address address = addressOf(call, index);
  if (address == Address{}) {
    return {};
  }
  try {
    std::optional<Value> target = describeTarget(call, index, limit);
    return target ? std::move(*target) : addressValue(toNumber(address));
  } catch (const ArgumentError&) {
    return addressValue(toNumber(address));
  }
}

// open(2) reads its mode only when it may create a file; otherwise the register holds leftovers.
bool isUnusedMode(const Call& call, std::size_t index) {
  constexpr std::int64_t kCreates = O_CREAT | (O_TMPFILE & ~O_DIRECTORY);
  return (call.id() == Sys::open || call.id() == Sys::openat) &&
         call.info().args[index].meaning == IntMeaning::Mode &&
         (call.arg<Integer>(index - 1).get() & kCreates) == 0;
}

}  // namespace

std::vector<Field> describeArguments(const Call& call, std::size_t bufferLimit) {
  const auto args = call.info().args;
  std::vector<Field> fields;
  fields.reserve(args.size());
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (args[i].kind != ArgKind::Integer) {
      fields.push_back({std::string(args[i].name), describePointer(call, i, bufferLimit)});
    } else if (!isUnusedMode(call, i)) {
      fields.push_back({std::string(args[i].name), describeInteger(call.arg<Integer>(i))});
    }
  }
  return fields;
}

}  // namespace chaperone
