#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace chaperone {

struct Field;

// Decoded data on its way to the event log, which alone decides how it is written.
struct Value {
  enum class Kind : std::uint8_t {
    Null,
    Signed,
    Unsigned,
    Text,    // bytes from the program, which may be anything
    Symbol,  // our own words, such as flag names or an address in hexadecimal
    List,
    Object,
    Decimal,  // a number with a fraction, such as seconds
    Boolean,
  };

  Kind kind = Kind::Null;
  std::int64_t number = 0;  // Signed; Unsigned has the same bits; Boolean is 0 or 1
  double decimal = 0;
  std::string text;
  std::string target;         // of a descriptor: what it is open on, if known
  bool truncated = false;     // more text followed
  std::vector<Field> fields;  // Object; List, with no names
};

struct Field {
  std::string name;
  Value value;
};

inline Value signedValue(std::int64_t number) {
  return {.kind = Value::Kind::Signed, .number = number};
}
inline Value unsignedValue(std::uint64_t number) {
  return {.kind = Value::Kind::Unsigned, .number = static_cast<std::int64_t>(number)};
}
inline Value decimalValue(double number) {
  return {.kind = Value::Kind::Decimal, .decimal = number};
}
inline Value booleanValue(bool flag) {
  return {.kind = Value::Kind::Boolean, .number = flag ? 1 : 0};
}
inline Value textValue(std::string text, bool truncated = false) {
  return {.kind = Value::Kind::Text, .text = std::move(text), .truncated = truncated};
}
inline Value symbolValue(std::string text) {
  return {.kind = Value::Kind::Symbol, .text = std::move(text)};
}

}  // namespace chaperone
