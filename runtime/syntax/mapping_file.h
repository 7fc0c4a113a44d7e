#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/glob.h"
#include "chaperone/rt_ifc.h"

namespace chaperone {

// One `EXECUTABLE-GLOB SUPERVISOR [KEY=VALUE]...` line.
struct MappingRule {
  Glob executable;
  std::string supervisor;  // as written
  Settings settings;
  std::string place;  // file:line
};

// The rules in the file's order. Throws Error.
std::vector<MappingRule> readMappingFile(const std::string& file, std::string_view startDirectory);

// A warning for each rule that can never win, since an earlier one fits all that it does.
std::vector<std::string> findShadowedRules(std::span<const MappingRule> rules);

}  // namespace chaperone
