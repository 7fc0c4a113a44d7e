#pragma once

#include <cstdint>
#include <memory>

#include "arch/linux/memory/space_files.h"
#include "arch/linux/task/task.h"

// Lets pages be overwritten before a call that may yet fail.

namespace chaperone {

// The other threads are paused already.
std::shared_ptr<TentativeRelease> savePages(Task& caller, const RawCall& call, SpaceFiles& files,
                                            const Ranges& ranges);

// At the call's exit: puts them back if it has failed.
void settleRelease(Task& caller, const TentativeRelease& saved, std::int64_t result);

}  // namespace chaperone
