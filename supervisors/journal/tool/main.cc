// `chaperone changes` and `chaperone undo`; the first word says which.

#include <array>

#include "changes.h"
#include "chaperone/errors.h"
#include "runtime/base/command_line.h"
#include "runtime/base/companion.h"
#include "undo.h"

namespace {

using namespace chaperone;

int run(Words words) {
  const bool undoes = !words.empty() && words.front() == "undo";
  const std::array options{KnownOption{undoes ? "force" : "diff", Takes::Nothing}};
  const char* usage = undoes ? "undo takes a journal's directory, and perhaps --force and paths"
                             : "changes takes a journal's directory, and perhaps --diff";
  const CommandLine line =
      parseCommandLine(words.subspan(words.empty() ? 0 : 1), {.options = options, .advice = usage});
  if (line.operands.empty() || (!undoes && line.operands.size() > 1)) {
    throw Error(usage);
  }
  if (!undoes) {
    journal::showChanges(line.operands.front(), !line.options.empty());
    return 0;
  }
  const std::vector<std::string> paths(line.operands.begin() + 1, line.operands.end());
  return journal::undo(line.operands.front(), paths, !line.options.empty()) ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) { return runCompanion(argc, argv, run); }
