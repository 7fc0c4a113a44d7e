#pragma once

#include <string>

#include "chaperone/errors.h"

namespace chaperone {

// The text of the Error that `action` throws.
template <class Action>
std::string errorOf(Action action) {
  try {
    static_cast<void>(action());
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace chaperone
