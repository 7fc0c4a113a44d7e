#pragma once

#include "gcc.h"

namespace clear_frames {

// Before any inlining: forbids it where it would keep a variable from being cleared.
opt_pass* makeInliningPass();

// On GIMPLE, after all optimisation: clears what has no fixed place in the frame.
opt_pass* makeDynamicPass();

// On RTL, once the epilogues are there: clears the frame itself.
opt_pass* makeFramePass();

}  // namespace clear_frames
