#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "chaperone/call_table.h"

namespace chaperone::specc {

enum class Kind : std::uint8_t {
  Invalid,  // of something that is already in error, and fits everywhere
  Void,

  // Values.
  Int,
  Bool,
  String,
  Set,
  Map,

  // Arguments of a call.
  Integer,
  CharPtr,
  Path,
  Buffer,
  SockAddr,
  StringArray,
  Message,
  Struct,
  Pointer,  // to something of unknown length

  Paths,  // a list, which only `for` takes

  // In a built-in's signature: the first operand's key or element; its mapped value; any pointer.
  Key,
  Mapped,
  AnyPointer,
};

struct Type {
  Kind kind = Kind::Invalid;
  Kind key = Kind::Void;     // of a Set or Map
  Kind mapped = Kind::Void;  // of a Map
  std::string_view structName;

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  [[nodiscard]] bool isScalar() const { return kind >= Kind::Int && kind <= Kind::String; }
  [[nodiscard]] bool isContainer() const { return kind == Kind::Set || kind == Kind::Map; }
  [[nodiscard]] bool isArgument() const { return kind >= Kind::Integer && kind <= Kind::Pointer; }

  // What an argument reads as: int for an Integer, string for a Path. Other types stay.
  [[nodiscard]] Type value() const;

  [[nodiscard]] std::string name() const;
  bool operator==(const Type&) const = default;
};

Type typeOf(const ArgInfo& argument);

// The argument types that a spec can name.
std::span<const std::string_view> argumentTypeNames();
std::optional<Kind> findArgumentType(std::string_view name);

}  // namespace chaperone::specc
