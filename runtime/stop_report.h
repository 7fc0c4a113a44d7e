#pragma once

#include <vector>

#include "chaperone/event.h"
#include "runtime/backend/backend.h"

namespace chaperone {

// The table of --stats: a heading, the causes with most stops first, and their total.
std::vector<Event> describeStops(std::vector<StopCount> counts);

}  // namespace chaperone
