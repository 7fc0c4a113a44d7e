#include "specc/front_end.h"

#include <fmt/format.h>

#include "chaperone/errors.h"
#include "specc/checker.h"
#include "specc/loader.h"

namespace chaperone::specc {
namespace {

constexpr std::string_view kNoSupervisor = "has no 'supervisor NAME { ... }'";

}  // namespace

FrontEnd::FrontEnd(SourceFile spec, const std::vector<std::string>& searchPath) {
  try {
    load(program_, std::move(spec), searchPath, diagnostics_);
    // Names that a syntax error has swallowed would only add false errors.
    if (!diagnostics_.hasErrors()) {
      analyse();
    }
  } catch (const Abandoned&) {
    plans_.clear();
  }
}

void FrontEnd::analyse() {
  const Module& spec = program_.modules.front();
  const auto& [events, functions, variables] = spec.definitions;
  if (spec.supervisors.empty() && events.empty() && functions.empty() && variables.empty()) {
    diagnostics_.fatal({&spec.source}, fmt::format("this file {}", kNoSupervisor));
  }
  Checker checker(program_, diagnostics_);
  checker.checkProgram();
  if (!diagnostics_.hasErrors()) {
    variables_ = checker.variablesInOrder();
    plans_ = planRules(program_, diagnostics_);
  }
}

Translation FrontEnd::translate() const {
  const Module& spec = program_.modules.front();
  if (spec.supervisors.empty()) {
    throw Error(
        fmt::format("{} {}, so it can only be imported", spec.source.path(), kNoSupervisor));
  }
  return emit(spec.supervisors.front(), variables_, plans_);
}

}  // namespace chaperone::specc
