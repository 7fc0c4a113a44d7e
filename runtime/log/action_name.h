#pragma once

#include <string_view>

#include "chaperone/event.h"

namespace chaperone {

// The word for an action in both formats of the event log.
constexpr std::string_view actionName(Action action) {
  switch (action) {
    case Action::Allow:
      return "allow";
    case Action::Deny:
      return "deny";
    case Action::Kill:
      return "kill";
    case Action::Rewrite:
      return "rewrite";
    case Action::Note:
      break;
  }
  return "note";
}

}  // namespace chaperone
