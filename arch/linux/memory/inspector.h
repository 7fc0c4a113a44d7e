#pragma once

#include <memory>

#include "arch/linux/task/task.h"
#include "chaperone/inspector.h"

namespace chaperone {

// As Tracee::inspect().
std::unique_ptr<Inspector> makeInspector(Task& task, bool mayChange);

}  // namespace chaperone
