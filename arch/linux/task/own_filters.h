#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "arch/linux/seccomp/filter_compiler.h"
#include "arch/linux/task/lock_region.h"
#include "runtime/backend/raw_call.h"

// Keeps a copy of each seccomp filter that the program adds.

namespace chaperone {

class Task;

// At the entry of a call that adds one. It counts from now, since SECCOMP_FILTER_FLAG_TSYNC reaches
// other threads before we see the result. In a confined tree, `call` is pointed at our copy.
void noteOwnFilter(Task& task, RawCall& call);

// At its exit: forgets the filter if the kernel has rejected it.
void settleOwnFilter(Task& task, const std::shared_ptr<const BpfProgram>& filter,
                     std::int64_t result);

// Puts a `struct sock_fprog` and its code where the program cannot write. Throws ArgumentError.
LockRegion::Lease stageFilter(Task& task, const BpfProgram& program);

}  // namespace chaperone
