#pragma once

#include "runtime/base/companion.h"

// Each takes the words after its name, returns the exit status, and throws Error.

namespace chaperone {

int runCommand(Words words);
int confineCommand(Words words);
int learnCommand(Words words);
int attachCommand(Words words);
int reportCommand(Words words);
int changesCommand(Words words);
int undoCommand(Words words);
int modelCommand(Words words);
int listCommand(Words words);
int residueCommand(Words words);
int lifetimeCommand(Words words);
int doctorCommand(Words words);
int helpCommand(Words words);

}  // namespace chaperone
