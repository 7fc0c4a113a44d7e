#pragma once

#include <optional>
#include <span>

#include "arch/linux/memory/space_files.h"
#include "chaperone/subscription.h"
#include "runtime/backend/raw_call.h"

// Which calls give pages back to the kernel, and when they cannot fail.

namespace chaperone {

class Task;

Subscription releasingCalls();

// The addresses whose pages the call discards if it succeeds. The thread is at its entry. Throws
// ArgumentError if we cannot tell.
Ranges rangesGivenBack(Task& task, const RawCall& call);

// Whether the call must succeed, and another thread that looks meanwhile can see nothing but the
// old contents or zeros. `mappings` are those of `ranges`.
bool isSureToRelease(Task& task, SpaceFiles& files, const RawCall& call, const Ranges& ranges,
                     std::span<const Mapping> mappings);

bool hasReleased(const RawCall& call, std::int64_t result);

}  // namespace chaperone
