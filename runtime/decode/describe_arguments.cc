#include "runtime/decode/describe_arguments.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "chaperone/call.h"
#include "chaperone/event.h"
#include "runtime/call/argument_data.h"
#include "runtime/decode/describe_message.h"
#include "runtime/decode/describe_struct.h"
#include "runtime/decode/form_reader.h"
#include "runtime/decode/plain_values.h"

namespace chaperone {
namespace {

// Of data that a form takes whole, such as a socket option.
constexpr std::size_t kMostData = std::size_t{64} << 10;

const FormRule* findRule(const RawCall& call, std::size_t index) {
  const auto holds = [&](const FormChoice& choice) {
    return std::ranges::any_of(choice.values, [&](const MaskedValue& one) {
      return (static_cast<std::uint64_t>(call.args.at(choice.arg)) & one.mask) ==
             static_cast<std::uint64_t>(one.value);
    });
  };
  for (const FormRule& rule : std::ranges::equal_range(formRules(), call.id, {}, &FormRule::call)) {
    if (rule.arg == index && std::ranges::all_of(rule.choices, holds) &&
        (rule.wordSize == 0 || (rule.wordSize == call.wordSize && rule.number == call.number))) {
      return &rule;
    }
  }
  return nullptr;
}

bool isDescriptor(const ArgInfo& info) {
  return info.meaning == IntMeaning::Descriptor || info.meaning == IntMeaning::DirDescriptor;
}

Value describeSocketAddress(const SockAddr& argument) {
  const SocketAddress address = argument.get();
  return address.bytes().empty() ? Value{} : textValue(address.text());
}

Value describeStrings(const StringArray& argument) {
  const std::vector<std::string>& strings = argument.get();
  if (argument.info().name == "envp") {  // an environment holds secrets, and logs get shared
    return objectValue({{"count", unsignedValue(strings.size())}});
  }
  Value list{.kind = Value::Kind::List};
  for (const std::string& text : strings) {
    list.fields.push_back({"", textValue(text)});
  }
  return list;
}

class Describer {
 public:
  Describer(CallState& call, std::size_t bufferLimit)
      : call_(&call),
        limit_(bufferLimit),
        reader_(call.tracee(), {call.raw().wordSize, bufferLimit, !call.notes().kept.empty()}) {}

  [[nodiscard]] std::vector<Field> all() const {
    std::vector<Field> fields;
    fields.reserve(call_->info().args.size());
    for (std::size_t i = 0; i < call_->info().args.size(); ++i) {
      add(fields, i);
    }
    return fields;
  }

  // What the program gave, if the exit would be too late to read it.
  [[nodiscard]] std::optional<Value> perishable(std::size_t index) const {
    const FormRule* rule = findRule(call_->raw(), index);
    if (rule != nullptr ? rule->given != nullptr : isDescriptor(call_->argInfo(index))) {
      return describe(index, rule, rule != nullptr ? rule->given : nullptr);
    }
    return std::nullopt;
  }

 private:
  void add(std::vector<Field>& fields, std::size_t index) const {
    const FormRule* rule = findRule(call_->raw(), index);
    const Form* given = rule != nullptr ? rule->given : nullptr;
    const Form* returned = rule != nullptr && hasFilledOutputs() ? rule->returned : nullptr;
    if (given != nullptr ? given->shape == Shape::Unused : isUnusedMode(index)) {
      return;
    }
    const std::string name(call_->argInfo(index).name);
    const auto& kept = call_->notes().kept;
    if (const std::optional<Value>& early = kept.empty() ? std::nullopt : kept.at(index)) {
      fields.push_back({name, *early});
    } else {
      fields.push_back({name, describe(index, rule, given != nullptr ? given : returned)});
    }
    if (given != nullptr && returned != nullptr && call_->value(index) != 0) {
      fields.push_back({name + "_out", describe(index, rule, returned)});
    }
  }

  // A rule with no form is about an output that has not been filled in.
  [[nodiscard]] Value describe(std::size_t index, const FormRule* rule, const Form* form) const {
    const auto bits = static_cast<std::uint64_t>(call_->value(index));
    if (form != nullptr && form->shape != Shape::Pointer) {
      return reader_.ofInteger(*form, bits);
    }
    if (rule == nullptr && call_->argInfo(index).kind == ArgKind::Integer) {
      return describeInteger(index);
    }
    if (bits == 0) {
      return {};
    }
    try {
      std::optional<Value> target;
      if (form != nullptr && rule != nullptr) {
        target = describeByForm(index, *rule, *form);
      } else if (rule == nullptr) {
        target = describeByKind(index);
      }
      return target ? std::move(*target) : addressValue(bits);
    } catch (const ArgumentError&) {
      return addressValue(bits);
    }
  }

  [[nodiscard]] Value describeInteger(std::size_t index) const {
    const ArgInfo& info = call_->argInfo(index);
    const std::int64_t number = call_->value(index);
    const auto bits = static_cast<std::uint64_t>(number);
    if (info.meaning == IntMeaning::DirDescriptor && number == AT_FDCWD) {
      return symbolValue("AT_FDCWD");
    }
    if (isDescriptor(info)) {
      return reader_.ofDescriptor(number);
    }
    if (info.meaning == IntMeaning::Address) {
      return bits == 0 ? Value{} : addressValue(bits);
    }
    if (info.meaning == IntMeaning::Mode) {
      return modeValue(bits);
    }
    if (info.meaning == IntMeaning::Constant && info.constants != nullptr) {
      Value names = info.constants->name == "signal" ? signalValue(number)
                                                     : namedValue(*info.constants, number);
      if (names.kind == Value::Kind::Symbol) {
        return names;
      }
    }
    const bool isSigned =
        info.type == IntType::Int || info.type == IntType::Long || info.type == IntType::Int64;
    return isSigned ? signedValue(number) : unsignedValue(bits);
  }

  [[nodiscard]] std::optional<Value> describeByForm(std::size_t index, const FormRule& rule,
                                                    const Form& pointer) const {
    const ArgInfo& info = call_->argInfo(index);
    const Form& form = *pointer.element;
    if (info.kind == ArgKind::Struct) {
      std::string native(info.size, '\0');
      AnyStruct(*call_, index).copyTo(native.data(), native.size());
      return FormReader(call_->tracee(), {.showsTargets = !call_->notes().kept.empty()})
          .ofData(form, native);
    }
    if (rule.countArg != kNoArg) {
      const auto countArg = static_cast<std::uint8_t>(rule.countArg);
      const std::int64_t count =
          countArg == kResultIndex ? call_->result() : call_->value(countArg);
      if (count < 0) {
        return std::nullopt;
      }
      return reader_.ofInteger(pointer, toNumber(call_->address(index)),
                               static_cast<std::uint64_t>(count));
    }
    if (info.lengthArg != kNoArg && form.shape != Shape::String) {
      const Buffer buffer(*call_, index);
      std::optional<Value> value = reader_.ofData(form, buffer.get(kMostData));
      return value ? value : describeBytes(buffer);
    }
    return reader_.ofInteger(pointer, toNumber(call_->address(index)));
  }

  // Nothing where the address is all that can be said.
  [[nodiscard]] std::optional<Value> describeByKind(std::size_t index) const {
    const ArgInfo& info = call_->argInfo(index);
    if (info.direction == Direction::Out && !hasFilledOutputs()) {
      return std::nullopt;
    }
    switch (info.kind) {
      case ArgKind::CharPtr:
      case ArgKind::Path:
        return textValue(CharPtr(*call_, index).get());
      case ArgKind::Buffer:
        if (info.length == Length::Unknown) {
          break;
        }
        return describeBytes(Buffer(*call_, index));
      case ArgKind::IoVector:
        return describeBytes(IoVector(*call_, index));
      case ArgKind::SockAddr:
        return describeSocketAddress(SockAddr(*call_, index));
      case ArgKind::Message:
        return describeMessage(index);
      case ArgKind::StringArray:
        return describeStrings(StringArray(*call_, index));
      case ArgKind::Struct:
        return describeStruct(AnyStruct(*call_, index));
      case ArgKind::Integer:
        break;
    }
    return std::nullopt;
  }

  template <class Bytes>
  [[nodiscard]] Value describeBytes(const Bytes& argument) const {
    if (isOnNetlink() && argument.info().name != "optval" && limit_ > 0) {
      return describeNetlink(reader_, argument.get(kMostData));
    }
    const std::string_view bytes = argument.get(limit_);
    return textValue(std::string(bytes), bytes.size() < argument.size());
  }

  [[nodiscard]] Value describeMessage(std::size_t index) const {
    const Message message(*call_, index);
    const std::string_view control = message.control();
    Value value = objectValue({{"peer", describeSocketAddress(message.peer())},
                               {"data", describeBytes(message.data())},
                               {"control_size", unsignedValue(control.size())}});
    if (!control.empty()) {
      value.fields.push_back({"control", describeControl(reader_, control, call_->raw().wordSize)});
    }
    const auto flags = static_cast<std::int64_t>(headerOf(*call_, index).flags);
    if (message.info().direction == Direction::Out && flags != 0) {
      value.fields.push_back({"flags", namedValue("message", flags)});
    }
    return value;
  }

  [[nodiscard]] bool isOnNetlink() const {
    const auto& kept = call_->notes().kept;
    if (kept.empty()) {
      return false;
    }
    const std::optional<Value>& first = kept.front();
    return first && first->target.starts_with("NETLINK-ROUTE");
  }

  // Until the kernel fills an output, it holds leftovers of the program's.
  [[nodiscard]] bool hasFilledOutputs() const {
    if (!call_->hasResult()) {
      return false;
    }
    switch (call_->raw().id) {
      case Sys::nanosleep:
      case Sys::clock_nanosleep:
        return call_->error() == EINTR;  // nanosleep(2): the time left
      case Sys::wait4:
        return call_->result() > 0;  // wait(2): with WNOHANG, 0 means that no child was ready
      case Sys::getgroups:
        return call_->error() == 0 && call_->value(0) != 0;  // 0 only asks for the number
      default:
        return call_->error() == 0;
    }
  }

  // open(2) reads its mode only when it may create a file; otherwise the register holds leftovers.
  [[nodiscard]] bool isUnusedMode(std::size_t index) const {
    constexpr std::int64_t kCreates = O_CREAT | (O_TMPFILE & ~O_DIRECTORY);
    return (call_->raw().id == Sys::open || call_->raw().id == Sys::openat) &&
           call_->argInfo(index).meaning == IntMeaning::Mode &&
           (call_->value(index - 1) & kCreates) == 0;
  }

  CallState* call_;
  std::size_t limit_;
  FormReader reader_;
};

std::vector<Field> describeResumedCall(CallState& restart, std::size_t bufferLimit) {
  const std::optional<RawCall> raw = restart.tracee().resumedCall();
  if (!raw) {
    return {};
  }
  CallState call;
  call.begin(restart.tracee(), *raw);
  call.notes().kept.resize(restart.notes().kept.size());
  if (restart.hasResult()) {
    call.finish(restart.result(), restart.wasInterrupted());
  }
  return {{"call", symbolValue(std::string(call.info().name))},
          {"args", objectValue(Describer(call, bufferLimit).all())}};
}

}  // namespace

void keepArguments(const Call& call, std::size_t bufferLimit) {
  CallState& state = stateOf(call);
  state.notes().kept.resize(kMaxArgs);
  const Describer describer(state, bufferLimit);
  for (std::size_t i = 0; i < call.info().args.size(); ++i) {
    try {
      if (state.argInfo(i).kind == ArgKind::Path) {
        std::ignore = Path(state, i).absolute();
      } else if (!state.notes().kept[i]) {
        state.notes().kept[i] = describer.perishable(i);
      }
    } catch (const ArgumentError&) {
      continue;  // the record will show the address instead
    }
  }
}

std::vector<Field> describeArguments(const Call& call, std::size_t bufferLimit) {
  return call.id() == Sys::restart_syscall ? describeResumedCall(stateOf(call), bufferLimit)
                                           : Describer(stateOf(call), bufferLimit).all();
}

Value describeResult(CallState& call, std::int64_t result) {
  const ResultKind kind = call.info().result;
  if (errorIn(result) == 0 && kind == ResultKind::Address) {
    return addressValue(static_cast<std::uint64_t>(result));
  }
  const bool isReal = call.hasResult() && !call.notes().kept.empty();
  if (isReal && (kind == ResultKind::Descriptor || findRule(call.raw(), kResultIndex) != nullptr)) {
    return FormReader(call.tracee(), {.showsTargets = true}).ofDescriptor(result);
  }
  return signedValue(result);
}

}  // namespace chaperone
