#pragma once

#include <optional>

#include "arch/linux/task/task.h"
#include "chaperone/supervisor.h"

// The stop before a signal is delivered.

namespace chaperone {

// Nothing if the thread has been killed.
std::optional<Signal> readSignal(const Task& task);

// Once the runtime has had its say, and before the thread resumes.
void concludeSignal(Task& task);

}  // namespace chaperone
