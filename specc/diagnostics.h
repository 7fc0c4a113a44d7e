#pragma once

#include <cstddef>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "specc/source_file.h"

namespace chaperone::specc {

// Compilation cannot go on. The reason is among the diagnostics.
class Abandoned : public std::exception {};

class Diagnostics {
 public:
  // Throws Abandoned once there are too many.
  void error(const Location& where, std::string message);
  [[noreturn]] void fatal(const Location& where, std::string message);
  void warning(const Location& where, std::string message);

  [[nodiscard]] bool hasErrors() const { return errors_ != 0; }

  // In source order, each as `file:line:column: error: message`, the line and a caret.
  [[nodiscard]] std::string render() const;

 private:
  struct Entry {
    Location where;
    std::string_view severity;
    std::string message;
  };

  std::vector<Entry> entries_;
  std::size_t errors_ = 0;
};

// "; did you mean 'fileWrite'?", or nothing.
std::string suggest(std::string_view given, std::span<const std::string_view> names);

}  // namespace chaperone::specc
