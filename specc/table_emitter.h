#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "specc/code_writer.h"
#include "specc/plan.h"

namespace chaperone::specc {

// The member functions that the tables refer to.
std::string stepName(std::size_t rule, std::size_t step);
std::string actionName(std::size_t rule);

// Writes kRules, with each rule's triggers and automaton, as chaperone/spec_supervisor.h has them.
void emitRuleTables(CodeWriter& out, const std::vector<RulePlan>& plans);

}  // namespace chaperone::specc
