#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "chaperone/inspector.h"

// The stack that the kernel builds for a new program: argc, argv, envp and the auxiliary vector.

namespace chaperone {

class Task;

// As the methods of Inspector.
std::optional<ProgramStart> readProgramStart(Task& task);
std::optional<std::uint64_t> extendEnvironment(Task& task, std::span<const std::string> entries);

// As Tracee::hideVdso(). It stays mapped, since signals and 32-bit calls may return through it.
bool hideVdso(Task& task);

}  // namespace chaperone
