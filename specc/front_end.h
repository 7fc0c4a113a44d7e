#pragma once

#include <optional>
#include <string>
#include <vector>

#include "specc/emitter.h"

namespace chaperone::specc {

// A spec on its way from text to C++.
class FrontEnd {
 public:
  // Parses, checks and plans. What is wrong is left in diagnostics().
  FrontEnd(SourceFile spec, const std::vector<std::string>& searchPath);

  [[nodiscard]] const Diagnostics& diagnostics() const { return diagnostics_; }
  [[nodiscard]] const Program& program() const { return program_; }

  // For a spec without errors. Throws Error if it is only a file to import.
  [[nodiscard]] Translation translate() const;

 private:
  void analyse();

  Program program_;
  Diagnostics diagnostics_;
  std::vector<Variable*> variables_;
  std::vector<RulePlan> plans_;
};

}  // namespace chaperone::specc
