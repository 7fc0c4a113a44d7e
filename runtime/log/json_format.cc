#include "runtime/log/json_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <ctime>
#include <span>
#include <string_view>
#include <vector>

#include "chaperone/constants.h"
#include "chaperone/text.h"
#include "runtime/base/json_string.h"
#include "runtime/log/action_name.h"
#include "runtime/log/readable_format.h"

namespace chaperone {
namespace {

// Many readers hold every number in a double (RFC 8259, section 6).
constexpr std::int64_t kLargestExact = std::int64_t{1} << 53;

void appendNumber(std::string& out, const fmt::format_int& digits, bool asString = false) {
  if (asString) {
    out += '"';
  }
  out.append(digits.data(), digits.size());
  if (asString) {
    out += '"';
  }
}

void separate(std::string& out) {
  if (out.back() != '{' && out.back() != '[') {
    out += ',';
  }
}

void appendKey(std::string& out, std::string_view name, std::string_view suffix = {}) {
  separate(out);
  appendJsonString(out, name);
  if (!suffix.empty()) {
    out.insert(out.size() - 1, suffix);
  }
  out += ':';
}

void appendMember(std::string& out, std::string_view name, const Value& value);

void appendObject(std::string& out, std::span<const Field> fields) {
  out += '{';
  for (const Field& field : fields) {
    appendMember(out, field.name, field.value);
  }
  out += '}';
}

// Returns false if the value needs a KEY_hex sibling. An object holds its members' siblings.
bool appendValue(std::string& out, const Value& value) {
  bool isExact = true;
  switch (value.kind) {
    case Value::Kind::Null:
      out += "null";
      break;
    case Value::Kind::Signed:
      appendNumber(out, fmt::format_int(value.number),
                   value.number > kLargestExact || value.number < -kLargestExact);
      break;
    case Value::Kind::Unsigned:
      appendNumber(out, fmt::format_int(static_cast<std::uint64_t>(value.number)),
                   value.number > kLargestExact || value.number < 0);
      break;
    case Value::Kind::Decimal:
      out += std::isfinite(value.decimal) ? fmt::format("{}", value.decimal) : "null";
      break;
    case Value::Kind::Boolean:
      out += value.number != 0 ? "true" : "false";
      break;
    case Value::Kind::Text:
    case Value::Kind::Symbol:
      isExact = appendJsonString(out, value.text);
      break;
    case Value::Kind::List:
      out += '[';
      for (const Field& item : value.fields) {
        separate(out);
        isExact = appendValue(out, item.value) && isExact;
      }
      out += ']';
      break;
    case Value::Kind::Object:
      appendObject(out, value.fields);
      break;
  }
  return isExact;
}

bool hasTarget(const Value& value) {
  return !value.target.empty() || (value.kind == Value::Kind::List &&
                                   std::ranges::any_of(value.fields, hasTarget, &Field::value));
}

Value targetOf(const Value& value) {
  if (value.kind != Value::Kind::List) {
    return value.target.empty() ? Value{} : textValue(value.target);
  }
  Value targets{.kind = Value::Kind::List};
  for (const Field& item : value.fields) {
    targets.fields.push_back({"", targetOf(item.value)});
  }
  return targets;
}

Value describeStack(std::span<const StackFrame> frames) {
  Value stack{.kind = Value::Kind::List};
  for (const StackFrame& frame : frames) {
    std::vector<Field> fields;
    if (!frame.function.empty()) {
      fields.push_back({"function", textValue(frame.function)});
    }
    if (!frame.file.empty()) {
      fields.push_back({"file", textValue(frame.file)});
      fields.push_back({"line", signedValue(frame.line)});
    }
    if (!frame.module.empty()) {
      fields.push_back({"module", textValue(frame.module)});
      fields.push_back({"offset", symbolValue(fmt::format("{:#x}", frame.offset))});
    }
    fields.push_back({"address", symbolValue(fmt::format("{:#x}", frame.address))});
    stack.fields.push_back({"", {.kind = Value::Kind::Object, .fields = std::move(fields)}});
  }
  return stack;
}

// The same shape as the value, with null for items that are not text.
void appendHexValue(std::string& out, const Value& value) {
  if (value.kind == Value::Kind::List) {
    out += '[';
    for (const Field& item : value.fields) {
      separate(out);
      appendHexValue(out, item.value);
    }
    out += ']';
  } else if (value.kind == Value::Kind::Text || value.kind == Value::Kind::Symbol) {
    appendJsonHex(out, value.text);
  } else {
    out += "null";
  }
}

bool isTruncated(const Value& value) {
  return value.truncated || (value.kind == Value::Kind::List &&
                             std::ranges::any_of(value.fields, isTruncated, &Field::value));
}

void appendMember(std::string& out, std::string_view name, const Value& value) {
  appendKey(out, name);
  if (!appendValue(out, value)) {
    appendKey(out, name, "_hex");
    appendHexValue(out, value);
  }
  if (isTruncated(value)) {
    appendKey(out, name, "_truncated");
    out += "true";
  }
  if (hasTarget(value)) {
    appendMember(out, std::string(name) + "_target", targetOf(value));
  }
}

void appendText(std::string& out, std::string_view name, std::string_view bytes) {
  appendKey(out, name);
  if (!appendJsonString(out, bytes)) {
    appendKey(out, name, "_hex");
    appendJsonHex(out, bytes);
  }
}

void appendTextIfAny(std::string& out, std::string_view name, std::string_view bytes) {
  if (!bytes.empty()) {
    appendText(out, name, bytes);
  }
}

std::vector<std::string> keysOf(const Record& record) {
  std::vector<std::string> keys{"v", "time", "pid", "exe", "exe_hex", "supervisor", "action"};
  const auto addIf = [&keys](bool applies, const std::string& key) {
    if (applies) {
      keys.push_back(key);
      keys.push_back(key + "_hex");
    }
  };
  addIf(record.tid != 0, "tid");
  addIf(!record.syscall.empty(), "syscall");
  addIf(!record.abi.empty(), "abi");
  addIf(!record.syscall.empty(), "args");
  addIf(!record.path.empty(), "path");
  addIf(record.result.has_value(), "result");
  addIf(record.result && hasTarget(*record.result), "result_target");
  addIf(record.error != 0, "errno");
  addIf(record.duration.has_value(), "duration");
  addIf(!record.stack.empty(), "stack");
  addIf(!record.message.empty(), "message");
  addIf(!record.where.file.empty(), "where");
  return keys;
}

// Readers keep the last of two equal keys, so a detail must not reuse one.
void appendDetails(std::string& out, const Record& record) {
  std::vector<std::string> taken = keysOf(record);
  for (const Field& detail : record.details) {
    std::string name = detail.name;
    while (std::ranges::find(taken, name) != taken.end()) {
      name.insert(0, "detail_");
    }
    appendMember(out, name, detail.value);
    taken.push_back(name);
  }
}

}  // namespace

std::string toJson(const Value& value) {
  std::string text;
  appendValue(text, value);
  return text;
}

void JsonFormat::appendLine(std::string& out, const Record& record) {
  out += R"({"v":1,"time":")";
  appendTime(out, record.time);
  out += R"(","pid":)";
  appendNumber(out, fmt::format_int(record.pid));
  if (record.tid != 0) {
    out += R"(,"tid":)";
    appendNumber(out, fmt::format_int(record.tid));
  }
  appendText(out, "exe", record.exe);
  appendText(out, "supervisor", record.supervisor);
  appendText(out, "action", actionName(record.action));
  appendTextIfAny(out, "syscall", record.syscall);
  appendTextIfAny(out, "abi", record.abi);
  if (!record.syscall.empty()) {
    appendKey(out, "args");
    appendObject(out, record.args);
  }
  appendTextIfAny(out, "path", record.path);
  if (record.result) {
    appendMember(out, "result", *record.result);
  }
  if (record.error != 0) {
    appendText(out, "errno", errnoName(record.error));
  }
  if (record.duration) {
    appendKey(out, "duration");
    out += secondsText(*record.duration);
  }
  appendTextIfAny(out, "message", record.message);
  if (!record.where.file.empty()) {
    appendText(out, "where", fmt::format("{}:{}", record.where.file, record.where.line));
  }
  if (!record.stack.empty()) {
    appendMember(out, "stack", describeStack(record.stack));
  }
  if (!record.details.empty()) {
    appendDetails(out, record);
  }
  out += "}\n";
}

void JsonFormat::appendTime(std::string& out, std::chrono::system_clock::time_point time) {
  const auto second = std::chrono::floor<std::chrono::seconds>(time);
  if (second != second_) {
    second_ = second;
    const std::time_t count = second.time_since_epoch().count();
    std::tm parts{};
    std::array<char, 32> text{};
    secondText_.assign(
        text.data(), std::strftime(text.data(), text.size(), "%FT%T.", ::gmtime_r(&count, &parts)));
  }
  constexpr std::size_t kFractionDigits = 6;
  const fmt::format_int fraction(
      std::chrono::floor<std::chrono::microseconds>(time - second).count());
  out += secondText_;
  out.append(kFractionDigits - fraction.size(), '0');
  appendNumber(out, fraction);
  out += 'Z';
}

}  // namespace chaperone
