#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace chaperone {

enum class Takes : std::uint8_t { Nothing, Value };

struct KnownOption {
  const char* name;  // without "--"; null if there is only the letter
  Takes takes;
  char letter = '\0';
};

struct CommandSyntax {
  std::span<const KnownOption> options;
  bool operandEndsOptions = false;  // as it must where the operands are another command
  std::string_view advice;          // the end of each error message
};

struct GivenOption {
  std::string name;  // or the letter, if it has none
  std::string value;
  std::string word;  // as typed; it holds the value too, unless that stands apart
  bool valueStandsApart = false;
};

struct CommandLine {
  std::vector<GivenOption> options;
  std::vector<std::string> operands;
};

// By the rules of getopt_long(3), but with no abbreviations, which a new option would break.
// Throws Error.
CommandLine parseCommandLine(std::span<const std::string> words, const CommandSyntax& syntax);

}  // namespace chaperone
