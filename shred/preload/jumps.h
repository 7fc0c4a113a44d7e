#pragma once

#include "rebinding.h"

enum Jump { Longjmp, PlainLongjmp, Siglongjmp, Setcontext, Swapcontext, JumpCount };

// Fills in one change for each.
void describeJumps(struct Rebinding* changes);
