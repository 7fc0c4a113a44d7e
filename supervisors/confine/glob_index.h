#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/glob.h"

namespace confine {

// Finds the few of many globs that a path could match: by the directory that each starts in, and by
// the longest text that the rest of it spells out.
class GlobIndex {
 public:
  void add(std::size_t number, std::string_view pattern, const chaperone::Glob& glob);

  [[nodiscard]] std::vector<std::size_t> candidatesFor(std::string_view path) const;  // in order

 private:
  struct Place {
    std::multimap<std::string, std::size_t, std::less<>> byText;
    std::set<std::size_t> textSizes;

    void search(std::string_view rest, std::vector<std::size_t>& numbers) const;
  };

  std::map<std::string, Place, std::less<>> places_;
  std::set<std::size_t> placeSizes_;
};

}  // namespace confine
