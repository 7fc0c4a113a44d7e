#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/api.h"

// The one reader of line-oriented files. docs/mapping-files.md gives the syntax.

namespace chaperone {

inline constexpr std::size_t kMaxRuleFileSize = std::size_t{4} << 20;

struct CHAPERONE_API RuleLine {
  std::vector<std::string> fields;  // at least one; quotes and escapes are decoded
  std::string place;                // file:line

  // Throws an Error that reads "file:line: cause".
  [[noreturn]] void reject(std::string_view cause) const;
};

// The lines that hold more than a comment. `file` may be a pipe. Both throw Error.
CHAPERONE_API std::vector<RuleLine> readRuleFile(const std::string& file);
CHAPERONE_API std::vector<RuleLine> parseRules(std::string_view bytes, std::string_view file);

// The text that is read as this one field, whatever bytes other than NUL it holds.
CHAPERONE_API std::string quoteField(std::string_view field);

}  // namespace chaperone
