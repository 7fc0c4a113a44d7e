#pragma once

#include <span>
#include <string_view>

#include "chaperone/call.h"
#include "chaperone/subscription.h"

namespace chaperone {

// An event of supervisors/interfaces/linux.sup as a way to choose calls. A test compares the two.
struct StandardEvent {
  std::string_view name;
  std::string_view calls;  // with spaces between them; an event's name stands for its calls

  // Whether one of those calls is the event. May throw ArgumentError.
  bool (*holds)(const Call&) = [](const Call&) { return true; };
};

std::span<const StandardEvent> standardEvents();
const StandardEvent* findStandardEvent(std::string_view name);
Subscription callsOf(const StandardEvent& event);

}  // namespace chaperone
