#include "specc/type.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace chaperone::specc {
namespace {

constexpr std::array<std::string_view, 20> kNames{
    "?",           "nothing", "int",     "bool",    "string",          "set",
    "map",         "Integer", "CharPtr", "Path",    "Buffer",          "SockAddr",
    "StringArray", "Message", "Struct",  "Pointer", "a list of files", "key",
    "value",       "pointer"};

constexpr auto kFirstNameable = static_cast<std::size_t>(Kind::Integer);
constexpr auto kNameableCount = static_cast<std::size_t>(Kind::Struct) - kFirstNameable;

std::string_view nameOf(Kind kind) { return kNames.at(static_cast<std::size_t>(kind)); }

}  // namespace

Type Type::value() const {
  switch (kind) {
    case Kind::Integer:
      return {Kind::Int};
    case Kind::CharPtr:
    case Kind::Path:
    case Kind::Buffer:
    case Kind::SockAddr:
      return {Kind::String};
    default:
      return *this;
  }
}

std::string Type::name() const {
  if (kind == Kind::Set && key != Kind::Void) {
    return fmt::format("set<{}>", nameOf(key));
  }
  if (kind == Kind::Map && key != Kind::Void) {
    return fmt::format("map<{}, {}>", nameOf(key), nameOf(mapped));
  }
  return kind == Kind::Struct ? fmt::format("Struct<{}>", structName) : std::string(nameOf(kind));
}

Type typeOf(const ArgInfo& argument) {
  switch (argument.kind) {
    case ArgKind::Integer:
      return {Kind::Integer};
    case ArgKind::CharPtr:
      return {Kind::CharPtr};
    case ArgKind::Path:
      return {Kind::Path};
    case ArgKind::Buffer:
      return {argument.length == Length::Unknown ? Kind::Pointer : Kind::Buffer};
    case ArgKind::IoVector:
      return {Kind::Buffer};
    case ArgKind::SockAddr:
      return {Kind::SockAddr};
    case ArgKind::StringArray:
      return {Kind::StringArray};
    case ArgKind::Message:
      return {Kind::Message};
    case ArgKind::Struct:
      break;
  }
  return {.kind = Kind::Struct, .structName = argument.structName};
}

std::span<const std::string_view> argumentTypeNames() {
  return std::span(kNames).subspan(kFirstNameable, kNameableCount);
}

std::optional<Kind> findArgumentType(std::string_view name) {
  const auto names = argumentTypeNames();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    return std::nullopt;
  }
  return static_cast<Kind>(kFirstNameable + static_cast<std::size_t>(found - names.begin()));
}

}  // namespace chaperone::specc
