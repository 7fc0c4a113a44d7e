#pragma once

#include <memory>

#include "arch/linux/task/task.h"
#include "runtime/backend/tracee.h"

namespace chaperone {

// What the runtime may ask of a thread. Each request goes to the folder that knows how.
std::unique_ptr<Tracee> makeTracee(Task& task);

}  // namespace chaperone
