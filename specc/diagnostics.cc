#include "specc/diagnostics.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "runtime/base/printable.h"
#include "runtime/base/suggestion.h"
#include "runtime/base/utf8.h"
#include "specc/bounds.h"

namespace chaperone::specc {
namespace {

constexpr std::size_t kContext = 100;  // bytes shown on each side in a very long line

// A byte that is not UTF-8 takes one column.
std::size_t widthOf(std::string_view text) {
  std::size_t width = 0;
  for (; !text.empty(); ++width) {
    const auto character = firstCharacter(text);
    text.remove_prefix(character ? character->size : 1);
  }
  return width;
}

std::string shown(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '\t', ' ');
  return printable(spaced);
}

std::string excerpt(std::string_view before, std::string_view rest, std::size_t length) {
  before = before.substr(before.size() - std::min(before.size(), kContext));
  rest = rest.substr(0, kContext);
  const std::string lead = shown(before);
  const std::size_t marked = std::max<std::size_t>(widthOf(shown(rest.substr(0, length))), 1);
  return fmt::format("  {}{}\n  {}^{}\n", lead, shown(rest), std::string(widthOf(lead), ' '),
                     std::string(marked - 1, '~'));
}

}  // namespace

void Diagnostics::error(const Location& where, std::string message) {
  // One mistake can be met from several sides, as in an event that many rules use.
  if (std::ranges::any_of(entries_, [&](const Entry& entry) {
        return entry.where.file == where.file && entry.where.begin == where.begin &&
               entry.message == message;
      })) {
    return;
  }
  entries_.push_back({where, "error", std::move(message)});
  if (++errors_ == kMaxErrors) {
    throw Abandoned();
  }
}

void Diagnostics::fatal(const Location& where, std::string message) {
  error(where, std::move(message));
  throw Abandoned();
}

void Diagnostics::warning(const Location& where, std::string message) {
  entries_.push_back({where, "warning", std::move(message)});
}

std::string Diagnostics::render() const {
  std::vector<Entry> sorted = entries_;
  std::ranges::sort(sorted, {}, [](const Entry& entry) {
    return std::tie(entry.where.file->path(), entry.where.begin, entry.message);
  });
  std::string out;
  for (const auto& [where, severity, message] : sorted) {
    const std::string_view text = where.file->text();
    const std::size_t start = where.file->startOfLine(where.line());
    const std::string_view before = text.substr(start, where.begin - start);
    const std::string_view rest = text.substr(where.begin);
    out += fmt::format("{}:{}:{}: {}: {}\n", printable(where.file->path()), where.line(),
                       widthOf(before) + 1, severity, printable(message));
    out += excerpt(before, rest.substr(0, rest.find_first_of("\r\n")), where.end - where.begin);
  }
  if (errors_ >= kMaxErrors) {
    out += fmt::format("specc: stopped after {} errors\n", kMaxErrors);
  }
  return out;
}

std::string suggest(std::string_view given, std::span<const std::string_view> names) {
  const std::optional<std::string_view> nearest = nearestName(given, names);
  return nearest ? fmt::format("; did you mean '{}'?", *nearest) : "";
}

}  // namespace chaperone::specc
