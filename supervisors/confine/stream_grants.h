#pragma once

#include "file_policy.h"

namespace confine {

// Lets the file behind an inherited descriptor be opened again, as /dev/stdout does.
void grantStream(FilePolicy& files, int fd);

bool isInherited(int fd);

}  // namespace confine
