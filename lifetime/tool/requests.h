// SPDX-License-Identifier: GPL-2.0-or-later

#pragma once

#include <valgrind.h>

// From the wrappers, which run in the program, to the tool.
enum Request {
  Allocated = VG_USERREQ_TOOL_BASE('L', 'T'),  // block, size
  Freeing,                                     // block
  Resized,                                     // old block, new block, size
};
