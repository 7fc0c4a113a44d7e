#pragma once

#include <string>
#include <vector>

#include "specc/ast.h"
#include "specc/diagnostics.h"

namespace chaperone::specc {

// Parses a spec and all that it imports. An import is looked for beside the importing file, then
// in `searchPath`. Throws Abandoned.
void load(Program& program, SourceFile spec, const std::vector<std::string>& searchPath,
          Diagnostics& diagnostics);

}  // namespace chaperone::specc
