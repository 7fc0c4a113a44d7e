// Struct<T>, with the conversion between another ABI's layout and ours.

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "chaperone/arguments.h"
#include "runtime/backend/program_memory.h"
#include "runtime/call/argument_data.h"

namespace chaperone {
namespace {

std::uint64_t loadField(std::string_view bytes, std::size_t offset, std::size_t size,
                        bool isSigned) {
  const std::uint64_t value = loadInteger(bytes, offset, size);
  const std::size_t spare = 64 - (8 * size);
  return isSigned ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value << spare) >> spare)
                  : value;
}

void requireSize(const ArgInfo& info, std::size_t size) {
  if (size != info.size) {
    throw Error(fmt::format("'{}' is a {} of {} bytes, not {}", info.name, info.structName,
                            info.size, size));
  }
}

}  // namespace

void AnyStruct::lockVal() {
  if (state().beginLock(index())) {
    loadStruct(state(), index()).locked = true;
  }
}

void AnyStruct::copyTo(void* value, std::size_t size) const {
  const std::span native(static_cast<char*>(value), size);
  const std::string& bytes = loadStruct(state(), index()).bytes;
  const StructLayout* layout = state().raw().layouts.at(index());
  std::ranges::fill(native, '\0');
  if (layout == nullptr || bytes.empty()) {
    bytes.copy(native.data(), size);
    return;
  }
  requireSize(info(), size);
  for (const FieldLayout& field : layout->fields) {
    storeInteger(native, field.nativeOffset, field.nativeSize,
                 loadField(bytes, field.offset, field.size, field.isSigned));
  }
}

void AnyStruct::copyFrom(const void* value, std::size_t size) {
  CallState& call = state();
  const bool isInput = call.beginSet(index());
  const std::string_view native(static_cast<const char*>(value), size);
  const StructLayout* layout = call.raw().layouts.at(index());

  // Start from the old bytes: an extensible structure may be longer or shorter than our T.
  std::string bytes = loadStruct(call, index()).bytes;
  const bool isExtensible = info().length == Length::Argument && layout == nullptr;
  if (bytes.empty()) {
    bytes.resize(isExtensible && !isInput ? std::min(call.statedSize(index()), std::uint64_t{size})
                                          : call.elementSize(index()));
  }
  if (layout != nullptr) {
    requireSize(info(), size);
    for (const FieldLayout& field : layout->fields) {
      storeInteger(bytes, field.offset, field.size,
                   loadField(native, field.nativeOffset, field.nativeSize, field.isSigned));
    }
  } else {
    if (isExtensible && isInput && native.find_first_not_of('\0', bytes.size()) < size) {
      bytes.resize(size);
    }
    native.copy(bytes.data(), bytes.size());
  }

  if (isInput) {
    const auto length = static_cast<std::int64_t>(bytes.size());
    call.replace(index(), call.arg(index()).value, std::move(bytes));
    if (isExtensible) {
      call.setValue(static_cast<std::size_t>(info().lengthArg), length);
    }
  } else if (!call.isAbsent(index())) {
    writeBytes(call.tracee(), address(), bytes);
    call.arg(index()).value = {.bytes = std::move(bytes), .loaded = true};
  }
}

}  // namespace chaperone
