#pragma once

#include <cstddef>
#include <set>
#include <vector>

#include "specc/code_writer.h"
#include "specc/expression_emitter.h"
#include "specc/plan.h"

namespace chaperone::specc {

// For each rule whose effects depend on a name, writes the member function that judges a Move.
// Returns the indexes of those rules.
std::set<std::size_t> emitMoveJudges(const std::vector<RulePlan>& plans,
                                     ExpressionEmitter& expressions, CodeWriter& out);

}  // namespace chaperone::specc
