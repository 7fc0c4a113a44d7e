#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chaperone/name_shapes.h"

// The rules of a profile, which are also the options. docs/profiles.md defines them.

namespace confine {

enum class Word : std::uint8_t {
  Read,
  MayRead,
  List,
  MayList,
  Write,
  MayWrite,
  Create,
  ReadOnly,
  Protect,
  Deny,
  Except,
  Include,
  Net,
  Listen,
  Share,
  Home,
  Env,
  KeepFd,
  Timeout,
  MaxMemory,
  MaxProcesses,
};

struct Exceptions;

struct Rule {
  Word word;
  std::string value;                             // with `~` expanded
  std::string place;                             // "file:line"; empty for an option
  std::shared_ptr<const Exceptions> exceptions;  // that hold where it is written

  [[nodiscard]] std::string asLine(std::string_view home) const;
  [[nodiscard]] std::string asOption() const;  // quoted for a shell

  // Throws an Error that names the line or the option.
  [[noreturn]] void reject(std::string_view cause) const;
};

// Both throw Error. Options come in the syntax of a profile too.
std::vector<Rule> readProfile(const std::string& file);
std::vector<Rule> readOptions(std::string_view text);

using chaperone::escapeGlob;

// The pattern of may-read and may-write that matches just this name.
std::string escapePattern(std::string_view name);

std::optional<int> parseNumber(std::string_view text, int most);

// A number above 0, which may have a fraction, times its unit's worth. Units have no case.
std::optional<double> parseAmount(std::string_view text,
                                  std::initializer_list<std::pair<const char*, double>> units);

}  // namespace confine
