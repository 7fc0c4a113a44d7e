// SPDX-License-Identifier: GPL-2.0-or-later

#pragma once

#include <pub_tool_basics.h>
#include <pub_tool_tooliface.h>

// A copy of the code that reports each of its loads and stores.
IRSB* withAccessesNoted(const IRSB* code);
