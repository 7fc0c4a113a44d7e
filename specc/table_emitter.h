#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "specc/code_writer.h"
#include "specc/plan.h"
#include "specc/rule_keys.h"

namespace chaperone::specc {

// The member functions that the tables refer to.
std::string stepName(std::size_t rule, std::size_t step);
std::string actionName(std::size_t rule);
std::string moveName(std::size_t rule);
std::string familyName(std::size_t family);

// Parts of a rule's row.
std::vector<std::string> triggersOf(const RulePlan& plan);
std::string_view powerOf(const Rule& rule);

// Writes kRules, with each rule's triggers and automaton, as chaperone/spec_supervisor.h has them.
void emitRuleTables(CodeWriter& out, const std::vector<RulePlan>& plans,
                    const std::set<std::size_t>& judgingMoves);

// Writes kFamilies, if there is one.
void emitFamilyTables(CodeWriter& out, const std::vector<RuleFamily>& families);

}  // namespace chaperone::specc
