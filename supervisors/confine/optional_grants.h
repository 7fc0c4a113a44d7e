#pragma once

#include "file_policy.h"
#include "placeholders.h"
#include "rules.h"

namespace confine {

// Takes may-read, may-list and may-write. Throws Error.
void grantOptional(FilePolicy& files, const Rule& rule, const CommandWords& words);

}  // namespace confine
