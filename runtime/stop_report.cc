#include "runtime/stop_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace chaperone {

std::vector<Event> describeStops(std::vector<StopCount> counts) {
  std::ranges::sort(counts, [](const StopCount& first, const StopCount& second) {
    return std::tie(second.stops, second.recordedCalls, first.cause) <
           std::tie(first.stops, first.recordedCalls, second.cause);
  });
  StopCount total{"total"};
  for (const StopCount& row : counts) {
    total.stops += row.stops;
    total.stoppedCalls += row.stoppedCalls;
    total.recordedCalls += row.recordedCalls;
  }
  counts.push_back(total);

  const auto line = [](const auto& stops, const auto& stopped, const auto& recorded,
                       std::string_view cause) {
    return fmt::format("{:>9} {:>14} {:>15}  {}", stops, stopped, recorded, cause);
  };
  std::vector<Event> events{{.message = line("stops", "stopped calls", "recorded calls", "cause")}};
  for (const StopCount& row : counts) {
    events.push_back({.message = line(row.stops, row.stoppedCalls, row.recordedCalls, row.cause),
                      .details = {{"cause", symbolValue(std::string(row.cause))},
                                  {"stops", unsignedValue(row.stops)},
                                  {"stopped_calls", unsignedValue(row.stoppedCalls)},
                                  {"recorded_calls", unsignedValue(row.recordedCalls)}}});
  }
  return events;
}

}  // namespace chaperone
