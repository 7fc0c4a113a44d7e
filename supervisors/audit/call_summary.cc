#include "call_summary.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>

namespace audit {

using namespace chaperone;

void CallSummary::add(std::string_view call, bool failed, std::int64_t nanoseconds) {
  for (Tally* tally : {&byCall_[call], &total_}) {
    tally->calls += 1;
    tally->errors += failed ? 1 : 0;
    tally->nanoseconds += nanoseconds;
  }
}

std::vector<Event> CallSummary::rows() const {
  std::vector<std::pair<std::string_view, Tally>> sorted(byCall_.begin(), byCall_.end());
  std::ranges::sort(sorted, std::greater(),
                    [](const auto& entry) { return entry.second.nanoseconds; });
  std::vector<Event> notes;
  for (const auto& [call, tally] : sorted) {
    Event& note = notes.emplace_back(row(call, tally));
    note.details.insert(note.details.begin(), {"syscall", symbolValue(std::string(call))});
  }
  notes.push_back(row("total", total_));
  return notes;
}

Event CallSummary::row(std::string_view label, const Tally& tally) {
  const double seconds = static_cast<double>(tally.nanoseconds) / 1e9;
  std::array<char, 128> line{};
  std::snprintf(line.data(), line.size(), "%-24s %9" PRId64 " calls %9" PRId64 " errors %12.6f s",
                std::string(label).c_str(), tally.calls, tally.errors, seconds);
  return {.message = line.data(),
          .details = {{"calls", signedValue(tally.calls)},
                      {"errors", signedValue(tally.errors)},
                      {"seconds", decimalValue(seconds)}}};
}

}  // namespace audit
