#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/api.h"

namespace chaperone {

// The one glob dialect: `*` stays inside one component, `**` crosses them, a pattern with no `/`
// matches the last component, and a matched directory covers its contents. A leading `/` is the
// root, a leading `**/` is anywhere, and any other pattern with a `/` starts at `startDirectory`.
// `?` and `[...]` match one byte, and a backslash makes the next one literal.
//
// Paths are usually matched in their resolved form, so the components before the first wildcard
// match both as written and with their links resolved, as they are when the Glob is made.
class CHAPERONE_API Glob {
 public:
  static constexpr std::size_t kMaxSize = 4096;

  // Throws Error on a malformed or oversized pattern.
  Glob(std::string_view pattern, std::string_view startDirectory);

  // Takes time in proportion to the pattern's length times the path's, at worst.
  [[nodiscard]] bool matches(std::string_view absolutePath) const;

  // Whether it matches every resolved name that `other` does. In doubt, false.
  [[nodiscard]] bool covers(const Glob& other) const;

  // Whatever matches is one of these paths, or lies in one. The root is "".
  [[nodiscard]] const std::vector<std::string>& prefixes() const { return prefixes_; }

  // How far into the pattern a directory's name leads, as a sorted set of places. Where two
  // directories that do not match have the same, the same names inside them match.
  [[nodiscard]] std::vector<std::size_t> progressIn(std::string_view directory) const;

 private:
  struct Step {
    enum class Kind : std::uint8_t {
      One,         // one of `bytes`
      Run,         // any number of them
      Components,  // nothing, or a slash and then anything
    };
    Kind kind;
    std::bitset<256> bytes;
  };

  [[nodiscard]] std::vector<Step> resolvedSteps() const;
  void addSteps(std::string_view component, bool mayCross);
  [[nodiscard]] bool stepsMatch(std::string_view rest) const;
  std::vector<bool> runSteps(std::string_view rest, std::vector<std::size_t>* atEnd) const;

  std::vector<std::string> prefixes_;  // the spellings of the literal part
  std::vector<Step> steps_;            // what follows it
};

}  // namespace chaperone
