#pragma once

#include <stdint.h>

// Frames that an exception or a longjmp(3) skips never return. So the one that leaves notes how
// deep the stack is, and the plug-in has the one that is landed in clear all below it.

// The caller's frame, and all above it, may be about to be skipped.
__attribute__((visibility("hidden"))) void chaperoneNoteDepth(void);

// Where the stack is to be cleared from, or UINTPTR_MAX if it is not.
uintptr_t chaperoneAbandonedStack(void);
