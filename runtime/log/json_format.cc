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
#include "runtime/base/printable.h"
#include "runtime/base/utf8.h"
#include "runtime/log/action_name.h"

namespace chaperone {
namespace {

// Many readers hold every number in a double (RFC 8259, section 6).
constexpr std::int64_t kLargestExact = std::int64_t{1} << 53;

void appendHexByte(std::string& out, unsigned byte) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  out += kDigits[(byte >> 4U) & 0xfU];
  out += kDigits[byte & 0xfU];
}

void appendEscape(std::string& out, char32_t code) {
  out += '\\';
  switch (code) {
    case '"':
    case '\\':
      out += static_cast<char>(code);
      break;
    case '\n':
      out += 'n';
      break;
    case '\r':
      out += 'r';
      break;
    case '\t':
      out += 't';
      break;
    default:
      out += 'u';
      appendHexByte(out, code >> 8U);
      appendHexByte(out, code);
  }
}

// Returns false if some bytes were not UTF-8; each of those has become U+FFFD.
bool appendString(std::string& out, std::string_view bytes) {
  const auto isPlain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  bool isExact = true;
  out += '"';
  while (true) {
    const auto plain =
        static_cast<std::size_t>(std::ranges::find_if_not(bytes, isPlain) - bytes.begin());
    out += bytes.substr(0, plain);
    bytes.remove_prefix(plain);
    if (bytes.empty()) {
      break;
    }
    const auto character = firstCharacter(bytes);
    if (!character) {
      isExact = false;
      out += "\\ufffd";
    } else if (character->size == 1 || isUnsafeToShow(character->code)) {
      appendEscape(out, character->code);
    } else {
      out += bytes.substr(0, character->size);
    }
    bytes.remove_prefix(character ? character->size : 1);
  }
  out += '"';
  return isExact;
}

void appendHex(std::string& out, std::string_view bytes) {
  out += '"';
  for (const char byte : bytes) {
    appendHexByte(out, static_cast<unsigned char>(byte));
  }
  out += '"';
}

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
  appendString(out, name);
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
      isExact = appendString(out, value.text);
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
    appendHex(out, value.text);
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
}

void appendText(std::string& out, std::string_view name, std::string_view bytes) {
  appendKey(out, name);
  if (!appendString(out, bytes)) {
    appendKey(out, name, "_hex");
    appendHex(out, bytes);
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
  addIf(record.error != 0, "errno");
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
  appendTextIfAny(out, "message", record.message);
  if (!record.where.file.empty()) {
    appendText(out, "where", fmt::format("{}:{}", record.where.file, record.where.line));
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
