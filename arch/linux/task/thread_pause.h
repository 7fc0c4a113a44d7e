#pragma once

#include <optional>
#include <string_view>

#include "arch/linux/abi/registers.h"

// Brings other threads to a halt in the middle of a stop. Their own stops stay for the main loop.

namespace chaperone {

class Task;

// Nothing if the thread sleeps where nothing can wake it, or does not get a processor in time.
std::optional<Registers> pauseThread(Task& task);

// Whether it sleeps in a call that restart/ could not take up again unnoticed.
bool sleepsWithoutRestart(const Task& task);

// Waits, for a moment at most, until the thread is in none of these states of proc(5).
void awaitOtherState(const Task& task, std::string_view states);

}  // namespace chaperone
