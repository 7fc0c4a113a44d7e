#include "runtime/decode/describe_message.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "runtime/backend/program_memory.h"
#include "runtime/call/message_header.h"
#include "runtime/decode/plain_values.h"

namespace chaperone {
namespace {

constexpr std::size_t kMostMessages = 16;
constexpr std::size_t kMostRawBytes = 64;

Value describe(const FormReader& reader, const ControlMessage& message) {
  const auto forms = controlForms();
  const auto known = std::ranges::find_if(forms, [&](const ControlForm& form) {
    return ControlKind{form.level, form.type} == message.kind;
  });
  std::optional<Value> data =
      known != forms.end() ? reader.ofData(*known->form, message.data) : std::nullopt;
  if (!data) {
    data = textValue(std::string(message.data.substr(0, kMostRawBytes)),
                     message.data.size() > kMostRawBytes);
  }
  return objectValue({{"level", namedValue("socket_level", message.kind.level)},
                      {"type", known != forms.end() ? symbolValue(std::string(known->name))
                                                    : signedValue(message.kind.type)},
                      {"data", std::move(*data)}});
}

}  // namespace

Value describeControl(const FormReader& reader, std::string_view control, unsigned wordSize) {
  Value list{.kind = Value::Kind::List};
  for (const ControlMessage& message : readControlMessages(control, wordSize)) {
    list.truncated = list.fields.size() == kMostMessages;
    if (list.truncated) {
      break;
    }
    list.fields.push_back({"", describe(reader, message)});
  }
  return list;
}

Value describeNetlink(const FormReader& reader, std::string_view data) {
  constexpr std::size_t kAlignment = 4;
  const std::size_t headerSize = reader.sizeOf(netlinkHeaderForm());
  Value list{.kind = Value::Kind::List};
  while (list.fields.size() < kMostMessages) {
    std::optional<Value> header = reader.ofData(netlinkHeaderForm(), data.substr(0, headerSize));
    if (!header) {
      break;
    }
    list.fields.push_back({"", std::move(*header)});
    const std::size_t length = std::max(loadInteger(data, 0, sizeof(int)), headerSize);
    data.remove_prefix(std::min((length + kAlignment - 1) / kAlignment * kAlignment, data.size()));
  }
  list.truncated = !data.empty();
  return list;
}

}  // namespace chaperone
