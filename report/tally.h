#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace chaperone::report {

// Rows in the order in which they first came, with repeats counted.
class Tally {
 public:
  void add(std::string row) {
    ++rows_.try_emplace(std::move(row), rows_.size(), 0).first->second.second;
  }

  [[nodiscard]] std::vector<std::string> rows() const {
    std::vector<std::string> ordered(rows_.size());
    for (const auto& [row, facts] : rows_) {
      const auto [place, count] = facts;
      ordered[place] = count > 1 ? fmt::format("{} ({} times)", row, count) : row;
    }
    return ordered;
  }

 private:
  std::unordered_map<std::string, std::pair<std::size_t, std::uint64_t>> rows_;
};

}  // namespace chaperone::report
