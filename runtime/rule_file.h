#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// The one reader of line-oriented files. docs/mapping-files.md gives the syntax.

namespace chaperone {

inline constexpr std::size_t kMaxRuleFileSize = std::size_t{4} << 20;

struct RuleLine {
  std::vector<std::string> fields;  // at least one; quotes and escapes are decoded
  std::string place;                // file:line

  // Throws an Error that reads "file:line: cause".
  [[noreturn]] void reject(std::string_view cause) const;
};

// The lines that hold more than a comment. `file` may be a pipe. Both throw Error.
std::vector<RuleLine> readRuleFile(const std::string& file);
std::vector<RuleLine> parseRules(std::string_view bytes, std::string_view file);

}  // namespace chaperone
