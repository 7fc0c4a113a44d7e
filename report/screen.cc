#include "report/screen.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/base/printable.h"

namespace chaperone::report {
namespace {

constexpr std::size_t kRowWidth = 116;

bool startsCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

}  // namespace

void Screen::addSection(std::string_view title, const std::vector<std::string>& rows,
                        std::size_t mostRows) {
  if (rows.empty()) {
    return;
  }
  text_ += fmt::format("{}{}\n", text_.empty() ? "" : "\n", title);
  const std::size_t shown = showsAll_ || rows.size() <= mostRows ? rows.size() : mostRows - 1;
  for (std::size_t i = 0; i < shown; ++i) {
    text_ += fmt::format("  {}\n", fit(rows[i], kRowWidth));
  }
  if (shown < rows.size()) {
    text_ += fmt::format("  and {} more; see --all\n", rows.size() - shown);
  }
}

std::string Screen::fit(std::string_view text, std::size_t width) const {
  constexpr std::string_view kGap = "...";
  std::string shown = printable(text);
  if (showsAll_ ||
      static_cast<std::size_t>(std::ranges::count_if(shown, startsCharacter)) <= width) {
    return shown;
  }
  std::size_t head = 0;
  std::size_t tail = shown.size();
  for (std::size_t kept = 0; kept < (width - kGap.size()) / 2; ++kept) {
    for (++head; !startsCharacter(shown[head]);) {
      ++head;
    }
    for (--tail; !startsCharacter(shown[tail]);) {
      --tail;
    }
  }
  return shown.replace(head, tail - head, kGap);
}

std::string timeText(Microseconds time) {
  return fmt::format("{:.3f} s", static_cast<double>(time) / 1e6);
}

std::string counted(std::uint64_t count, std::string_view one, std::string_view ending) {
  return fmt::format("{} {}{}", count, one, count == 1 ? "" : ending);
}

}  // namespace chaperone::report
