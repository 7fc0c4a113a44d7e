#include "glob_index.h"

#include <algorithm>

#include "glob_rules.h"

namespace confine {
namespace {

// Within one component, and before any set or escape, which spares reading those.
std::string longestText(std::string_view pattern) {
  pattern = pattern.substr(0, pattern.find_first_of("[\\"));
  std::string_view longest;
  for (std::size_t start = 0; start < pattern.size();) {
    const std::string_view text =
        pattern.substr(start, pattern.find_first_of("*?/", start) - start);
    longest = text.size() > longest.size() && text != "." && text != ".." ? text : longest;
    start += text.size() + 1;
  }
  return std::string(longest);
}

}  // namespace

void GlobIndex::add(std::size_t number, std::string_view pattern, const chaperone::Glob& glob) {
  const bool isBareName = pattern.find('/') == std::string_view::npos;
  const std::string text = longestText(isBareName ? pattern : splitGlob(pattern).second);
  for (const std::string& prefix : glob.prefixes()) {
    Place& place = places_[prefix];
    place.byText.emplace(text, number);
    place.textSizes.insert(text.size());
    placeSizes_.insert(prefix.size());
  }
}

void GlobIndex::Place::search(std::string_view rest, std::vector<std::size_t>& numbers) const {
  constexpr std::size_t kFew = 32;
  if (byText.size() <= kFew) {
    for (const auto& [text, number] : byText) {
      if (rest.find(text) != std::string_view::npos) {
        numbers.push_back(number);
      }
    }
    return;
  }
  for (const std::size_t size : textSizes) {
    for (std::size_t at = 0; at + size <= rest.size() && (size > 0 || at == 0); ++at) {
      const auto [first, last] = byText.equal_range(rest.substr(at, size));
      for (auto each = first; each != last; ++each) {
        numbers.push_back(each->second);
      }
    }
  }
}

std::vector<std::size_t> GlobIndex::candidatesFor(std::string_view path) const {
  std::vector<std::size_t> numbers;
  for (const std::size_t start : placeSizes_) {
    const bool endsName = start == path.size() || (start < path.size() && path[start] == '/');
    const auto place = endsName ? places_.find(path.substr(0, start)) : places_.end();
    if (place != places_.end()) {
      place->second.search(path.substr(start), numbers);
    }
  }
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
  return numbers;
}

}  // namespace confine
