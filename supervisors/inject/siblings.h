#pragma once

#include <string>

#include "chaperone/subscription.h"

namespace inject {

// What to try when a program has made none of these calls. Empty if there is nothing.
std::string suggestSiblings(const chaperone::Subscription& calls);

}  // namespace inject
