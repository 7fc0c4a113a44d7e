// SPDX-License-Identifier: GPL-2.0-or-later

#pragma once

#include <pub_tool_basics.h>

// The program's blocks, and the sums for each place that allocates.

void beginHeap(void);  // also forgets an earlier one

// One wrapped function may call another, so these bear being told twice.
void allocateBlock(ThreadId thread, Addr address, SizeT size);
void freeBlock(Addr address);
void resizeBlock(ThreadId thread, Addr old, Addr address, SizeT size);

// As if the process ended now; lifetime/measurement.cc reads it.
void writeHeap(const HChar* path);
