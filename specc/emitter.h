#pragma once

#include <string>
#include <vector>

#include "specc/plan.h"

namespace chaperone::specc {

struct Translation {
  std::string source;  // a whole supervisor

  // The extern functions that it calls, as a header for the helpers; empty if there are none.
  std::string helperDeclarations;
};

// `variables` are the constants, parameters and state, in the order in which they get their values.
Translation emit(const SupervisorDefinition& supervisor, const std::vector<Variable*>& variables,
                 const std::vector<RulePlan>& plans);

}  // namespace chaperone::specc
