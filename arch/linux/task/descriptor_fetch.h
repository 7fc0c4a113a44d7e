#pragma once

#include "chaperone/descriptor.h"

namespace chaperone {

class Task;

// At a call's entry or exit: has the thread send us one of its descriptors, or for AT_FDCWD a
// handle on its directory. That works where /proc and pidfd_getfd(2) are closed to us. Empty if the
// descriptor is not open. Throws ArgumentError.
Descriptor fetchDescriptor(Task& task, int fd);

}  // namespace chaperone
