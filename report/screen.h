#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/entry.h"

namespace chaperone::report {

// The report's text. Every row passes through here, so nothing from a log reaches a terminal raw.
class Screen {
 public:
  explicit Screen(bool showsAll) : showsAll_(showsAll) {}

  [[nodiscard]] bool showsAll() const { return showsAll_; }

  // Nothing if there are no rows.
  void addSection(std::string_view title, const std::vector<std::string>& rows,
                  std::size_t mostRows);

  [[nodiscard]] const std::string& text() const { return text_; }

  // Leaves out the middle of a long text, unless all is to be shown.
  [[nodiscard]] std::string fit(std::string_view text, std::size_t width) const;

 private:
  bool showsAll_;
  std::string text_;
};

std::string timeText(Microseconds time);

// "1 file", "2 files".
std::string counted(std::uint64_t count, std::string_view one, std::string_view ending = "s");

}  // namespace chaperone::report
