#pragma once

#include <string>

#include "lifetime/measurement.h"

namespace lifetime {

std::string asText(const Measurement& measurement);
std::string asJson(const Measurement& measurement);

}  // namespace lifetime
