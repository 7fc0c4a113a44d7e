#pragma once

#include "arch/linux/task/task.h"
#include "chaperone/interpreters.h"

namespace chaperone {

// At the entry of an exec: shows each interpreter that the kernel would run to `accepts`, and keeps
// the names and the files still until it has. Throws ArgumentError.
void holdInterpreters(Task& task, const PathQuery& program, const FileTest& accepts,
                      const FileTest& mayBeWritten);

// The same files, with nothing held.
std::vector<OpenFile> findInterpreters(Task& task, const PathQuery& program);

}  // namespace chaperone
