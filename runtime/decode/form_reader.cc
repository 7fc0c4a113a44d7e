#include "runtime/decode/form_reader.h"

#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <string>
#include <utility>

#include "runtime/backend/program_memory.h"
#include "runtime/decode/describe_struct.h"
#include "runtime/decode/descriptor_target.h"
#include "runtime/decode/plain_values.h"

namespace chaperone {
namespace {

// A list may have this many items, or one for each byte that a buffer may show.
constexpr std::size_t kLeastItems = 64;
constexpr std::uint64_t kMostCount = 1 << 20;

bool isInteger(const Form& form) { return form.shape <= Shape::Pointer; }

std::size_t roundUp(std::size_t size, std::size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

std::string_view untilNul(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

}  // namespace

std::size_t FormReader::alignmentOf(const Form& form) const {
  if (isInteger(form)) {
    return std::min<std::size_t>(sizeOf(form), options_.wordSize);
  }
  std::size_t alignment = form.element != nullptr ? alignmentOf(*form.element) : 1;
  for (const FormMember& member : form.members) {
    alignment = std::max(alignment, alignmentOf(*member.form));
  }
  return alignment;
}

std::size_t FormReader::sizeOf(const Form& form, std::uint64_t count) const {
  count = form.count >= 0 ? static_cast<std::uint64_t>(form.count) : count;
  if (isInteger(form)) {
    return form.width != 0 ? form.width : options_.wordSize;
  }
  switch (form.shape) {
    case Shape::Struct: {
      std::size_t size = 0;
      for (const FormMember& member : form.members) {
        size = roundUp(size, alignmentOf(*member.form)) + sizeOf(*member.form);
      }
      return roundUp(size, alignmentOf(form));
    }
    case Shape::EpollEvent:
      return sizeof(epoll_event);
    case Shape::Array:
      return count * sizeOf(*form.element);
    case Shape::DescriptorSet:
      return roundUp(count, CHAR_BIT) / CHAR_BIT;
    default:
      return count;
  }
}

Value FormReader::ofDescriptor(std::int64_t fd) const {
  Value value = signedValue(fd);
  if (options_.showsTargets && fd >= 0) {
    value.target = descriptorTarget(*tracee_, fd);
  }
  return value;
}

Value FormReader::ofInteger(const Form& form, std::uint64_t bits, std::uint64_t count) const {
  const std::size_t spare = (sizeof bits - sizeOf(form)) * CHAR_BIT;
  const std::int64_t number = static_cast<std::int64_t>(bits << spare) >> spare;
  bits = bits << spare >> spare;
  if (form.constants >= 0) {
    const ConstantSet& set = *constantSets()[static_cast<std::size_t>(form.constants)];
    if (auto names = nameConstants(
            set, form.shape == Shape::Signed ? number : static_cast<std::int64_t>(bits))) {
      return symbolValue(std::move(*names));
    }
  }
  switch (form.shape) {
    case Shape::Signed:
      return signedValue(number);
    case Shape::Bits:
      return addressValue(bits);
    case Shape::Address:
      return bits == 0 ? Value{} : addressValue(bits);
    case Shape::Descriptor:
      return ofDescriptor(number);
    case Shape::Signal:
      return signalValue(number);
    case Shape::SignalSet:
      return signalSetValue(bits);
    case Shape::WaitStatus:
      return waitStatusValue(static_cast<int>(number));
    case Shape::Device:
      return deviceValue(bits);
    case Shape::Pointer:
      return bits == 0 ? Value{} : ofMemory(*form.element, Address{bits}, count);
    default:
      return unsignedValue(bits);
  }
}

Value FormReader::ofMemory(const Form& form, Address place, std::uint64_t count) const {
  if (form.shape == Shape::String) {
    return textValue(readString(*tracee_, place, PATH_MAX, EINVAL));
  }
  const std::uint64_t wanted = std::min(count, kMostCount);
  std::string bytes = readBytes(*tracee_, place, sizeOf(form, wanted));
  if (form.shape == Shape::DescriptorSet && wanted % CHAR_BIT != 0) {
    bytes.back() = static_cast<char>(bytes.back() & ((1 << (wanted % CHAR_BIT)) - 1));
  }
  Value value = ofBytes(form, bytes);
  value.truncated |= wanted < count;
  return value;
}

std::optional<Value> FormReader::ofData(const Form& form, std::string_view bytes) const {
  const bool hasAnyLength = form.shape >= Shape::Array && form.count < 0;
  return hasAnyLength || bytes.size() == sizeOf(form) ? std::optional(ofBytes(form, bytes))
                                                      : std::nullopt;
}

Value FormReader::ofBytes(const Form& form, std::string_view bytes) const {
  switch (form.shape) {
    case Shape::Struct:
      return ofStruct(form, bytes).value_or(Value{});
    case Shape::EpollEvent:
      return describeEpollEvent(bytes);
    case Shape::Array:
      return ofArray(*form.element, bytes);
    case Shape::Text:
      return textValue(std::string(untilNul(bytes)));
    case Shape::DescriptorSet:
    case Shape::ProcessorSet:
      return ofSet(form, bytes);
    case Shape::Entries:
    case Shape::Entries64:
      return ofEntries(form, bytes);
    default:
      return ofInteger(form, loadInteger(bytes, 0, sizeOf(form)));
  }
}

std::optional<Value> FormReader::ofStruct(const Form& form, std::string_view bytes) const {
  const auto forEachMember = [&](auto visit) {
    std::size_t offset = 0;
    for (const FormMember& member : form.members) {
      offset = roundUp(offset, alignmentOf(*member.form));
      visit(member, bytes.substr(offset, sizeOf(*member.form)));
      offset += sizeOf(*member.form);
    }
  };
  bool isWanted = true;
  forEachMember([&](const FormMember& member, std::string_view part) {
    isWanted &= !member.isRequired || part.find_first_not_of('\0') != std::string_view::npos;
  });
  if (!isWanted) {
    return std::nullopt;
  }
  Value object = objectValue({});
  forEachMember([&](const FormMember& member, std::string_view part) {
    if (!member.name.empty()) {
      object.fields.push_back({std::string(member.name), ofBytes(*member.form, part)});
    }
  });
  return object;
}

// Ask this only when there is another item.
bool FormReader::isFull(Value& list) const {
  list.truncated = list.fields.size() >= std::max(options_.bufferLimit, kLeastItems);
  return list.truncated;
}

Value FormReader::ofArray(const Form& element, std::string_view bytes) const {
  const std::size_t size = sizeOf(element);
  Value list{.kind = Value::Kind::List};
  for (; bytes.size() >= size; bytes.remove_prefix(size)) {
    std::optional<Value> item = element.shape == Shape::Struct
                                    ? ofStruct(element, bytes)
                                    : ofBytes(element, bytes.substr(0, size));
    if (item && isFull(list)) {
      break;
    }
    if (item) {
      list.fields.push_back({"", std::move(*item)});
    }
  }
  return list;
}

Value FormReader::ofSet(const Form& form, std::string_view bytes) const {
  Value list{.kind = Value::Kind::List};
  for (std::size_t bit = 0; bit < bytes.size() * CHAR_BIT; ++bit) {
    if ((bytes[bit / CHAR_BIT] >> (bit % CHAR_BIT) & 1) == 0) {
      continue;
    }
    if (isFull(list)) {
      break;
    }
    const auto number = static_cast<std::int64_t>(bit);
    list.fields.push_back(
        {"", form.shape == Shape::DescriptorSet ? ofDescriptor(number) : signedValue(number)});
  }
  return list;
}

// getdents(2) has both layouts. The names together are cut as a buffer is.
Value FormReader::ofEntries(const Form& form, std::string_view bytes) const {
  const bool isNewer = form.shape == Shape::Entries64;
  const std::size_t lengthAt = 2 * (isNewer ? sizeof(std::uint64_t) : options_.wordSize);
  const std::size_t nameAt = lengthAt + sizeof(std::uint16_t) + (isNewer ? 1 : 0);
  Value list{.kind = Value::Kind::List};
  for (std::size_t shown = 0; bytes.size() > nameAt && shown < options_.bufferLimit;) {
    const std::string_view entry = bytes.substr(0, loadInteger(bytes, lengthAt, 2));
    if (entry.size() <= nameAt) {
      break;
    }
    const std::string_view name = untilNul(entry.substr(nameAt));
    const auto type = static_cast<unsigned char>(isNewer ? entry[nameAt - 1] : entry.back());
    list.fields.push_back({"", objectValue({{"name", textValue(std::string(name))},
                                            {"type", namedValue("entry_type", type)}})});
    shown += name.size() + 1;
    bytes.remove_prefix(entry.size());
  }
  list.truncated = !bytes.empty();
  return list;
}

}  // namespace chaperone
